# An edit to one file recompiles its kernels alone, and gives what an empty cache gives.
# needs: llvm llvm-tools
ARCH=gfx90a
unit() { busy 4 "$2" "KERNEL void k$1_@N@(unsigned *p) { unsigned x = *p + $1; @WORK@ *p = x; }" >"u$1.c"; amd_cc -flto -c "u$1.c"; }
for number in 1 2 3; do unit $number 200; done
# clang gives every HIP link this option, and RCCL's build the other.
line=(--lto-partitions=8 -plugin-opt=-amdgpu-kernarg-preload-count=16 u1.o u2.o u3.o --time)
link "${line[@]}"; want_ok; want test "$(runs LLVM)" = 3
unit 2 201
link "${line[@]}"; want_ok; want test "$(runs LLVM)" = 1; mv out edited
link "${line[@]}"; want test "$(runs ld.lld)" = 0
link "${line[@]}" --no-cache --jobs=1; want cmp out edited
