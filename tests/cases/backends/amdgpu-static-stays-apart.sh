# A static variable in bitcode stays apart from an object's variable of the same name, however the
# bitcode is divided.
# needs: llvm llvm-tools
put many.c <<<'static volatile int counter = 0x5a17c0d1;'
busy 16 300 'KERNEL void k@N@(unsigned *p) { unsigned x = *p + counter++; @WORK@ *p = x; }' >>many.c
put strong.c <<<'int counter = 0x6b28d1e2; KERNEL void other(int *p) { *p = counter; }'
sed 's/^/__attribute__((weak)) /' strong.c >weak.c
amd_cc -flto -c many.c -o many.bc; amd_cc -c weak.c strong.c
for object in weak.o strong.o; do
  for division in "" --lto-partitions=1000; do
    ARCH=gfx90a link $division many.bc $object; want_ok; want_mark 5a17c0d1; want_mark 6b28d1e2
    want test "$(llvm-nm out | grep -c ' .*counter')" = 2
  done
done
