# A thin archive in another directory finds its members relative to itself.
# needs: llvm
put sub/obj/helper.c <<'EOF'
int helper(int x) { return x ^ 0x5a17c0d1; }
EOF
cubin main.c sub/obj/helper.c; llvm-ar qcsT sub/libh.a sub/obj/helper.cubin
link main.cubin sub/libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
