# A prototype or a size that differs is shown from both sides.
# needs: llvm
put wide.c <<<'long helper(long x, int y) { return x + y; } int table[4];'
put narrow.c <<<'extern int table[2]; KERNEL void reader(int *p) { *p = table[1]; }'
cubin main.c wide.c narrow.c; archive libw.a wide.cubin
link main.cubin libw.a; want_failure
want_named "libw.a(wide.cubin) defines it as i64 (i64, i32)" "main.cubin declares it as i32 (i32)"
link narrow.cubin libw.a; want_failure
want_named "libw.a(wide.cubin) defines it as 16 bytes" "narrow.cubin declares it as 8 bytes"
