# A library may have architectures that the toolkit of the link no longer knows.
# shellcheck shell=bash
# needs: old-cuda cuda>=13.0
. "$TESTDATA/host-link/lib.sh"
mapfile -t all < <(gencode 70 90 101)
"$OLD_CUDA_PATH/bin/nvcc" -w "${all[@]}" -dc helper.cu; archive libhelper.a helper.o; fat kernel.cu
host_link app.o kernel.o libhelper.a -Wl,--cuda-path="$CUDA_PATH"; want_silence; want_launch
want has_function "$ARCH" entry
