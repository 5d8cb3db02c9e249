# When two archives offer a symbol the earlier one supplies it, even if it stands before the
# object that asks.
# needs: llvm
put late.c <<'EOF'
int helper(int x) { return x ^ 0x6b28d1e2; }
EOF
cubin main.c helper.c late.c; archive libearly.a helper.cubin; archive liblate.a late.cubin
link libearly.a main.cubin liblate.a
want_ok; want_no_mark 6b28d1e2 "the later archive's body"; want_mark 5a17c0d1 "the earlier archive's body"
