# What one slice defines for others links: a flag that LLVM has shrunk to a bit, and an alias of a
# function that nothing else needs.
# needs: llvm
put program.c <<'EOF'
static int flag;
KERNEL void set(void) { flag = 7; }
KERNEL void get(int *p) { *p = flag; }
__attribute__((noinline)) int original(int x) { return x > 0 ? original(x - 2) * 3 + 0x5a17c0d1 : 1; }
int other(int) __attribute__((alias("original")));
EOF
put user.c <<<'int other(int); KERNEL void call(int *p) { *p = other(*p); }'
bitcode program.c; cubin user.c
for options in --lto-partitions={1,1000}{," --lto-O0"}; do
  link $options program.bc user.cubin; want_ok; want_defined set get call; want_mark 5a17c0d1
done
