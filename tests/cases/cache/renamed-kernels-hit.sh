# An OpenMP kernel's name holds its source's inode and its line, so adding a line above it or
# saving the file by rename changes the name alone. Such kernels are not assembled again.
# needs: llvm
build() {
  local prefix=__omp_offloading_fe00_$1 line=$2
  busy 8 200 "KERNEL void ${prefix}_f@N@_l$line(unsigned *p) { unsigned x = *p; @WORK@ *p = x; }" \
    >regions.c
  bitcode regions.c
  link $division --time regions.bc; want_ok; want_defined "${prefix}_f0_l$line" "${prefix}_f7_l$line"
}
for division in "" --lto-partitions=1000; do
  rm -rf cache
  build a1b2c3 99; want test "$(runs ptxas)" -gt 0
  build a1b2c3 100; want test "$(runs ptxas)" = 0
  build 9f0 100; want test "$(runs ptxas)" = 0
  mv out cached; link $division --no-cache regions.bc; want_ok; want cmp out cached
done
