# An undefined reference names the symbol, the archive and the member, not a temporary file.
# needs: llvm
put caller.c <<'EOF'
int nowhere(int);
int helper(int x) { return nowhere(x) + 1; }
EOF
cubin main.c caller.c; archive libparts.a caller.cubin
link main.cubin libparts.a
want_failure "nowhere is undefined"; want_named nowhere libparts.a caller.cubin
