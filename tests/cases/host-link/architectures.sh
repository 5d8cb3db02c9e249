# Every architecture that any object has is linked, with a warning for the objects that lack it.
# shellcheck shell=bash
# needs: cuda>=12.9
. "$TESTDATA/host-link/lib.sh"
put special.cu <<<'extern "C" __global__ void GPU() {} void HOST() { GPU<<<1, 1>>>(); }'
mapfile -t all < <(gencode 80 90a 100a)
nvcc "${all[@]}" -dc kernel.cu helper.cu
nvcc "$(gencode 90a)" -DGPU=hopper -DHOST=first -dc special.cu -o hopper.o
nvcc "$(gencode 100a)" -DGPU=blackwell -DHOST=second -dc special.cu -o blackwell.o
objects=(app.o kernel.o helper.o hopper.o blackwell.o)
host_link "${objects[@]}"; want_named "image for sm_80 lacks" hopper.o blackwell.o; want_unnamed "SM Arch"; want_launch
want test "$(functions | awk '$2 != "helper" { print $1, $2 }' | sort | xargs)" = \
  "sm_100a blackwell sm_100a entry sm_80 entry sm_90a entry sm_90a hopper"
host_link "${objects[@]}" -Wl,--suppress-arch-warning; want_silence
host_link "${objects[@]}" -Wl,-Xnvlink=-Werror; want_failure; want_named "image for sm_80 lacks"; want test ! -e out
host_link app.o kernel.o helper.o -Wl,--offload-arch=sm_80; want_silence; want not has_function sm_90a entry
host_link "${objects[@]}" -Wl,--offload-arch=sm_80; want_failure; want_named hopper.o
ld -r hopper.o blackwell.o helper.o -o joined.o
host_link app.o kernel.o joined.o; want_launch; want has_function sm_80 entry; want has_function sm_100a blackwell

# There can be no image where a kernel's callee is missing.
nvcc "$(gencode 80)" -dc helper.cu
host_link app.o kernel.o helper.o; want_named "no image for sm_90a" "helper.o has sm_80"; want_launch
nvcc "$(gencode 75)" -dc helper.cu
host_link app.o kernel.o helper.o; want_failure; want_named kernel.o "helper.o has sm_75"
