# From an archive holding one member per architecture, the member that fits -arch is chosen.
# needs: llvm
put older.c <<'EOF'
int helper(int x) { return x ^ 0x6b28d1e2; }
EOF
cubin main.c helper.c; ARCH=sm_80 cubin older.c; archive libh.a older.cubin helper.cubin
link main.cubin libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
