# What slices cannot do alike is left to ld.lld, and --time says why.
# needs: llvm llvm-tools llvm>=22
ARCH=gfx90a
put kernels.c <<<'int helper(int); KERNEL void one(int *p) { *p = helper(*p); } KERNEL void two(int *p) { *p = 2; }'
put helper.c <<<'__attribute__((weak)) int helper(int x) { return x ^ 0x5a17c0d1; }'
put other.c <<<'KERNEL void three(int *p) { *p = 3; }'
amd_cc -flto -c kernels.c; amd_cc -flto -c helper.c -o helper.bc; amd_cc -c helper.c other.c
left() { link kernels.o --lto-partitions=1000 --time "${@:2}"; want_ok; want_named "not divided: $1"; want_mark 5a17c0d1; }
left "it may call functions in objects" helper.o
left "it overrides a definition in an object" helper.bc helper.o
left "only ld.lld knows one of its options" helper.bc -mllvm -enable-no-nans-fp-math
left "only ld.lld knows what one of its options does" helper.bc --defsym=alias=one
left "it has an entry point" helper.bc -e helper
left "symbols may stay undefined" helper.bc -z undefs
put table.c <<<'__attribute__((section("table"))) int row = 0x6b28d1e2; extern int __start_table[]; KERNEL void rows(int *p) { *p = __start_table[*p]; }'
put weak.c <<<'extern char __ehdr_start[] __attribute__((weak, visibility("hidden"))); KERNEL void base(char **p) { *p = __ehdr_start; }'
amd_cc -flto -c table.c weak.c
left "it refers to a symbol that ld.lld defines" helper.bc table.o; want_mark 6b28d1e2
left "it refers to a symbol that ld.lld defines" helper.bc weak.o
script bare/ld.lld <<<"exec '$LLVM_BIN/ld.lld' \"\$@\""
left "this LLVM has no shared library" helper.bc --lld-path=bare
link kernels.o helper.bc other.o --lto-partitions=1000 --time -mllvm -inline-threshold=9
want_ok; want_unnamed "not divided"; want_defined one two three
link kernels.o helper.bc --time; want_ok; want_named "too few kernels"
