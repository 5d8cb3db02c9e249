# Recursion draws a warning that names the kernel, the link succeeds, and the nvlink switch
# silences it.
# needs: llvm
put main.c <<'EOF'
__attribute__((noinline)) int walk(int n) { return n < 2 ? n : walk(n - 1) * walk(n - 2) + 1; }
KERNEL void deep_kernel(int *p) { *p = walk(*p); }
EOF
cubin main.c
link main.cubin; want_ok; want_named deep_kernel
link --suppress-stack-size-warning main.cubin; want_ok
! grep -q deep_kernel log || wrong "the warning was not silenced"
