# With -g nvlink keeps functions that no kernel reaches, so what they call is not pruned.
# needs: llvm
put main.c <<'EOF'
int helper(int);
int unused(int x) { return helper(x); }
KERNEL void entry(int *p) { *p = 1; }
EOF
target_cc -O0 -g -c main.c -o main.cubin; target_cc -O0 -g -flto -c helper.c -o helper.bc
ptx helper.c
for callee in helper.bc helper.ptx "helper.bc --lto-partitions=1000"; do
  link -g main.cubin $callee; want_ok; want_defined entry
done
