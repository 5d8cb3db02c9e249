# A duplicate definition names both inputs by the paths the user gave.
# needs: llvm
put a/util.c <<'EOF'
int helper(int x) { return x ^ 0x5a17c0d1; }
EOF
put b/util.c <<'EOF'
int helper(int x) { return x ^ 0x6b28d1e2; }
EOF
cubin main.c a/util.c b/util.c
link main.cubin a/util.cubin b/util.cubin
want_failure "helper is defined twice"; want_named helper a/util.cubin b/util.cubin
