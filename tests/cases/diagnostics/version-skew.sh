# An input from a newer toolkit is named with both versions.
# needs: old-cuda cuda>=13.0
nvcc -arch=$ARCH -rdc=true -cubin helper.cu; nvcc -arch=$ARCH -rdc=true -ptx helper.cu
link --cuda-path="$OLD_CUDA_PATH" helper.cubin; want_failure; want_named "helper.cubin was built by CUDA $(cuda_version)" "CUDA 12.9"
link --cuda-path="$OLD_CUDA_PATH" -u helper helper.ptx; want_failure; want_named helper.ptx "$(sed -n 's/^.version //p' helper.ptx)" "CUDA 12.9"
