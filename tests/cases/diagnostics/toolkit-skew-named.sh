# A cubin from a newer toolkit than nvlink is refused by its own name. Needs OLD_CUDA_PATH (a CUDA
# 12 tree) and CUDA 13 in CUDA_PATH.
# needs: llvm old-cuda
cubin helper.c; ptx main.c; "$OLD_CUDA_PATH/bin/ptxas" -c -arch $ARCH main.ptx -o main.cubin
export CUDA_PATH=$OLD_CUDA_PATH PATH=$OLD_CUDA_PATH/bin:$PATH
link main.cubin helper.cubin
want_failure "an input is newer than nvlink"; want_named helper.cubin
