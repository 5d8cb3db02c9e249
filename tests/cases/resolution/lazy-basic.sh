# Only needed members are extracted; libraries may refer to each other in a cycle and be repeated.
# needs: llvm
put helper.c <<'EOF'
int middle(int);
int helper(int x) { return middle(x) + 1; }
EOF
put leaf.c <<'EOF'
int leaf(int x) { return x ^ 0x5a17c0d1; }
EOF
put middle.c <<'EOF'
int leaf(int);
int middle(int x) { return leaf(x) * 3; }
EOF
put unused.c <<'EOF'
int nowhere(int);
KERNEL void unused(int *p) { *p = nowhere(*p); }
EOF
cubin main.c helper.c middle.c leaf.c unused.c
archive liba.a leaf.cubin helper.cubin unused.cubin; archive libb.a middle.cubin
link main.cubin -L. -la -lb -lb
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of leaf"; want_absent unused
