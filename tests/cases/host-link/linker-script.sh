# Device code that comes in by a route we do not follow must not yield a shared library that cannot load.
set_up; fat helper.cu main.cu; put other.cu <<<'__global__ void other() {}'; fat other.cu; echo 'INPUT(other.o)' >more.ld
attempt g++ -B"$SETUP/host" -shared main.o helper.o more.ld -L"$CUDA_LIB" -lcudart -o lib.so
want_named "was not linked" other_cu; want test ! -e lib.so
