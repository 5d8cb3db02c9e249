# Variables that refer to each other, or to themselves, link.
# needs: llvm old-llvm
put ring.c <<'EOF'
struct node { struct node *next; int value; };
extern struct node second;
struct node first = {&second, 0x5a17c0d1}, second = {&first, 2};
static struct node alone = {&alone, 0x6b28d1e2};
KERNEL void entry(struct node **p) { p[0] = &first; p[1] = &alone; }
EOF
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  PATH=$bin:$PATH; bitcode ring.c
  link ring.bc; want_ok; want_defined first second; want_mark 5a17c0d1; want_mark 6b28d1e2
  link --lto-emit-asm ring.bc; want_ok; ptxas -c -arch $ARCH out -o out.cubin
done
