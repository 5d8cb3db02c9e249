# What a device-link object covers is not linked again. One in an archive is passed over if it does not serve.
set_up; cp "$TESTDATA"/diamond/*.cu .; nvcc=$SETUP/cuda/bin/nvcc
put lone.cu <<<'__global__ void lone() {} void add_three(int *); int main() { lone<<<1, 1>>>(); add_three(0); }'
fat app.cu base.cu left.cu right.cu lone.cu
host_link() { attempt g++ -B"$SETUP/host" -Wl,--time "$@" -L"$CUDA_LIB" -lcudart -o app; }
images() { "$LINKER" inspect app | grep -c 'linked cubin'; }
"$nvcc" -arch=$ARCH -dlink app.o base.o left.o right.o -o all.o
host_link app.o base.o left.o right.o all.o; want_success; want test "$(runs nvlink)$(images)" = 01
"$nvcc" -arch=$ARCH -dlink right.o base.o -o right-link.o; ar rc libright.a right.o base.o right-link.o
"$nvcc" -arch=$ARCH -dlink left.o base.o -o left-link.o; ar rc libleft.a left.o base.o left-link.o
host_link lone.o libright.a; want_success; want test "$(images)" = 2
host_link app.o libleft.a libright.a; want_success; want test "$(images)" = 1
host_link app.o left.o right.o base.o right-link.o; want_named "leave right-link.o out"; want test ! -e app
