# An undefined reference from bitcode names the input (or its source) that made it.
# needs: llvm
put caller.c <<'EOF'
int helper(int);
KERNEL void entry(int *p) { *p = helper(*p); }
EOF
bitcode caller.c
link caller.bc
want_failure "helper is undefined"; want_named helper caller.
