# A cubin from a newer toolkit than nvlink is refused by its own name.
# needs: llvm old-cuda cuda>=13.0
cubin helper.c; use_cuda "$OLD_CUDA_PATH"; nvcc -arch=$ARCH -rdc=true -cubin main.cu
link main.cubin helper.cubin
want_failure "an input is newer than nvlink"; want_named helper.cubin
