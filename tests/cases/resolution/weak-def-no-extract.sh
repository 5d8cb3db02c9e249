# A weak definition already in the link satisfies the reference; a strong one in an archive is not
# fetched. Bitcode behave as cubins do.
# needs: llvm
put strong.c <<'EOF'
int helper(int x) { return x ^ 0x6b28d1e2; }
EOF
put weak.c <<'EOF'
__attribute__((weak)) int helper(int x) { return x ^ 0x5a17c0d1; }
EOF
bitcode main.c weak.c strong.c; archive libs.a strong.bc
link main.bc weak.bc libs.a
want_ok; want_no_mark 6b28d1e2 "the archive's body"; want_mark 5a17c0d1 "the weak body"
