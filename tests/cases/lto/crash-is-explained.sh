# When LLVM aborts, the function and its input are named, with no back trace.
# needs: llvm llvm-tools
put bad.ll <<'EOF'
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @_Z6brokenPi(ptr %p) {
  %v = call i32 @llvm.nvvm.redux.sync.add(i32 1, i32 -1)
  store i32 %v, ptr %p
  ret void
}
EOF
llvm-as bad.ll; ARCH=sm_75 bitcode spare.c; archive libbad.a bad.bc
ARCH=sm_75 link spare.bc --whole-archive libbad.a
want_failure; want_named "LLVM crashed" "broken(int*) in libbad.a(bad.bc)"; want_unnamed PLEASE "$TMPDIR"
link spare.bc -mllvm -no-such-option; want_failure; want_named no-such-option
