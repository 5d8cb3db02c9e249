# A static variable marked `used` keeps its name, so that a host can look it up, however many
# kernels share it.
# needs: llvm
put many.c <<<'__attribute__((used)) static unsigned launches;'
busy 8 80 'KERNEL void k@N@(unsigned *p) { unsigned x = *p + launches++; @WORK@ *p = x; }' >>many.c
bitcode many.c
for division in "" --lto-partitions=1000; do
  link $division many.bc; want_ok; want_defined launches
  want test "$(symbols | grep -c launches)" = 1
done
