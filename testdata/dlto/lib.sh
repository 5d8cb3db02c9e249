# Sourced by the cases of nvcc's device LTO.
# shellcheck shell=bash
set_up
lto_object() { nvcc -w -arch="$ARCH" -dlto -dc "$@"; }
# As link, and says how the LTO-IR was divided.
lto_link() { link -dlto --time "$@" -L"$CUDA_LIB" -lcudadevrt; }
# The same with a slice for every kernel that can have one.
sliced_link() { lto_link --lto-partitions=100 "$@"; }
# Writes ./expected with nvlink alone, which finds libnvvm only where NVIDIA's installer puts it.
nvlink_alone() {
  mkdir -p nvvm/lib64; ln -sf "$(find "$CUDA_PATH/" -name 'libnvvm.so*' -print -quit)" nvvm/lib64/libnvvm.so
  nvlink -arch "$ARCH" -dlto -nvvmpath=nvvm "$@" -L"$CUDA_LIB" -lcudadevrt -o expected
}
slices() { grep -c "^slice ${1:-}" log || true; }
want_divided() { want_ok; want_unnamed "is not divided"; want test "$(slices)" -ge "${1:-2}"; }
want_whole() { want_ok; want_named "the LTO-IR is not divided: $1"; }
# Compares ./out with ./expected, and prints what differs.
same_kernels() { python3 "$PROGRAMS/same_kernels.py" expected out; }
