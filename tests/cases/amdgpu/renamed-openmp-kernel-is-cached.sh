# An OpenMP kernel's name changes with its line and its file's inode, and its slice stays the same.
# needs: llvm llvm-tools
ARCH=gfx90a
for name in __omp_offloading_1_aa_main_l7 __omp_offloading_1_bbbbbb_main_l1234; do
  put region.c <<<"KERNEL void $name(int *p) { *p ^= 0x5a17c0d1; }"; amd_cc -flto -c region.c
  link region.o --lto-partitions=1000 --time; want_ok; want_defined $name $name.kd
  want grep -q "symbol: *$name.kd" <(llvm-readelf --notes out)
done
want test "$(runs LLVM)" = 0
