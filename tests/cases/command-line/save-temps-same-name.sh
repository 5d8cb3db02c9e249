# --save-temps works when two members have the same name.
# needs: llvm
put a/util.c <<'EOF'
int left(int x) { return x ^ 0x5a17c0d1; }
EOF
put b/util.c <<'EOF'
int right(int x) { return x ^ 0x6b28d1e2; }
EOF
put main.c <<'EOF'
int left(int), right(int);
KERNEL void entry(int *p) { p[0] = left(p[0]); p[1] = right(p[1]); }
EOF
cubin main.c a/util.c b/util.c; archive libu.a a/util.cubin b/util.cubin
link --save-temps main.cubin libu.a
want_ok; want_mark 5a17c0d1 "the first member"; want_mark 6b28d1e2 "the second member"
