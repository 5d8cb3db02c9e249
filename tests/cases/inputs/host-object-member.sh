# A plain host object in an archive is passed over, even if it defines the wanted name.
# needs: llvm
put host.c <<'EOF'
int helper(int x) { return x ^ 0x6b28d1e2; }
EOF
cubin main.c helper.c; clang -O1 -c host.c -o host.o; archive libmix.a host.o helper.cubin
link main.cubin libmix.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
