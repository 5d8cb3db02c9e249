# A kernel-free nvcc member whose only definition an object already supplies stays out of the
# link.
# needs: llvm
put fallback.cu <<'EOF'
extern "C" __device__ int helper(int x) { return x ^ 0x6b28d1e2; }
EOF
fat main.cu helper.cu fallback.cu; archive libf.a fallback.o
link main.o helper.o libf.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"; want_no_mark 6b28d1e2 "the archive's body"
