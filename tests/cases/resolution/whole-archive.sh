# --whole-archive keeps a kernel nothing on the device refers to, and stops at --no-whole-archive.
# needs: llvm
put unused.c <<'EOF'
KERNEL void unused(int *p) { *p = 1; }
EOF
cubin main.c helper.c spare.c unused.c; archive libk.a spare.cubin; archive libh.a helper.cubin unused.cubin
link main.cubin --whole-archive libk.a --no-whole-archive libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"; want_defined spare; want_absent unused
