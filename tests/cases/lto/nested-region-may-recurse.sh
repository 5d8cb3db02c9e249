# OpenMP's runtime calls itself for a nested region, although clang says that no region recurses.
# LLVM must not conclude that the runtime does not, or it drops the inner region's stores.
# needs: llvm llvm-tools
put nested.ll <<'EOF'
target triple = "nvptx64-nvidia-cuda"
define void @__kmpc_parallel_60(ptr %region, ptr %p) noinline {
  call void %region(ptr %p)
  store volatile i32 0, ptr %p
  ret void
}
define internal void @inner(ptr %p) norecurse {
  store volatile i32 1, ptr %p
  ret void
}
define internal void @outer(ptr %p) norecurse {
  call void @__kmpc_parallel_60(ptr @inner, ptr %p)
  ret void
}
define ptx_kernel void @k(ptr %p) norecurse {
  call void @__kmpc_parallel_60(ptr @outer, ptr %p)
  ret void
}
EOF
llvm-as nested.ll
for division in 1 1000; do
  rm -rf out.temps; link --save-temps -mllvm -funcspec-max-clones=0 --lto-partitions=$division nested.bc; want_ok
  llvm-dis out.temps/*/*/optimised.bc -o optimised.ll
  grep -B1 '^define.*__kmpc_parallel_60' optimised.ll >log; want_named noinline; want_unnamed norecurse
done

# The same without LLVM's shared library. llvm-lto2 wants a data layout.
static_llvm llvm-lto2 ld.lld
raw=(-flto -c nested.ll -Xclang -disable-llvm-passes -Wno-override-module -o nested.bc)
may_recurse() {
  link --llvm-path=static --lto-emit-llvm -mllvm -funcspec-max-clones=0 nested.bc; want_ok
  llvm-dis out -o - | grep -B1 '^define.*__kmpc_parallel_60(' >log; want_named noinline; want_unnamed norecurse
}
target_cc "${raw[@]}"; may_recurse
ARCH=gfx90a
sed -i 's/ptx_kernel/amdgpu_kernel/; s/^define void @__kmpc/define hidden void @__kmpc/' nested.ll
amd_cc "${raw[@]}"; may_recurse
