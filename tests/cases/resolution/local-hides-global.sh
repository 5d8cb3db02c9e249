# A static function in one object not satisfy another object's reference to a global of the
# same name.
# needs: llvm
put other.c <<'EOF'
__attribute__((noinline, used)) static int helper(int x) { return x ^ 0x6b28d1e2; }
KERNEL void other(int *p) { *p = helper(*p); }
EOF
cubin main.c other.c helper.c; archive libh.a helper.cubin
link other.cubin main.cubin libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
