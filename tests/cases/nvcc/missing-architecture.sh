# Kernels with no code for the target are an error that lists what there is, unless that is suppressed.
put other.cu <<<'__global__ void other() {} void launch() { other<<<1, 1>>>(); }'
fat main.cu helper.cu; nvcc -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80 -dc other.cu; ar rc libo.a other.o
link main.o helper.o libo.a; want_failure; want_named "libo.a(other.o) has no code for sm_90" "sm_75, sm_80"
link main.o helper.o libo.a --suppress-arch-warning --register-link-binaries=reg.c; want_silence; want grep other_cu reg.c
