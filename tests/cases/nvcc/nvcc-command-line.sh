# The exact shape of command that nvcc -dlink gives nvlink works.
# needs: llvm
fat main.cu helper.cu
invoke -m64 --arch=sm_90 --register-link-binaries=reg.c -L"$CUDA_PATH/lib" -L"$CUDA_PATH/lib64" \
  -cpu-arch=X86_64 main.o helper.o -lcudadevrt -o out --host-ccbin gcc
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
grep -q main_cu reg.c || wrong "main.o is not in the registration file"
