# Every OpenMP file defines the runtime's settings as weak_odr constants. They are folded into the
# runtime, also when the first definition is in one of many files without kernels.
# needs: llvm
put config.ll <<'EOF'
target triple = "nvptx64-nvidia-cuda"
@debug_kind = weak_odr hidden constant i32 0
EOF
cat config.ll - >kernels.ll <<'EOF'
declare void @runtime(ptr)
define ptx_kernel void @one(ptr %p) {
  call void @runtime(ptr %p)
  ret void
}
define ptx_kernel void @two(ptr %p) {
  %next = getelementptr i32, ptr %p, i64 2
  call void @runtime(ptr %next)
  ret void
}
EOF
put runtime.c <<'EOF'
#pragma GCC visibility push(hidden)
__attribute__((weak)) const int debug_kind = 0;
void runtime(volatile int *p) {
  if (debug_kind) p[1] = 0x6b28d1e2;
  p[0] = 0x5a17c0d1;
}
// Unused, and as bulky as a real runtime.
#define X8(x) x x x x x x x x
const char rest[] = X8(X8(X8(X8(X8("0123456789abcdef")))));
EOF
for name in config kernels; do target_cc -w -O2 -flto -c $name.ll -o $name.bc; done
bitcode runtime.c; archive librt.a runtime.bc
for number in {100..199}; do cp config.bc "config$number.bc"; done
for division in "" --lto-partitions=1000; do
  link $division config1??.bc kernels.bc librt.a; want_ok; want_mark 5a17c0d1 "the runtime's body"
  want_no_mark 6b28d1e2 "the runtime's debugging code, which the constant turns off"
done
