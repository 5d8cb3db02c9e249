# LLVM's OpenMP pass moves an array to the stack, where a call that is marked as a tail call seems not
# to read it. Its stores have to stay.
# needs: llvm llvm-tools llvm>=22
put lend.ll <<'EOF'
target triple = "nvptx64-nvidia-cuda"
declare ptr @__kmpc_alloc_shared(i64)
declare void @__kmpc_free_shared(ptr, i64)
define internal i32 @read(ptr %words, i64 %at) noinline {
  %word = getelementptr i32, ptr %words, i64 %at
  %value = load i32, ptr %word
  ret i32 %value
}
define ptx_kernel void @k(ptr %p, i64 %at, i32 %x) {
  %words = tail call align 16 ptr @__kmpc_alloc_shared(i64 8)
  %marked = xor i32 %x, 1511506129
  store i32 %marked, ptr %words
  %value = tail call i32 @read(ptr %words, i64 %at)
  tail call void @__kmpc_free_shared(ptr %words, i64 8)
  store i32 %value, ptr %p
  ret void
}
!llvm.module.flags = !{!0, !1}
!0 = !{i32 7, !"openmp", i32 51}
!1 = !{i32 7, !"openmp-device", i32 51}
EOF
put runtime.c <<<'int __kmpc_target_init(void *environment, void *launch) { return -1; }'
keeps_stores() {
  link lend.bc runtime.o -u __kmpc_target_init --lto-emit-llvm "$@"; want_ok
  llvm-dis out -o log; want_named alloca 1511506129
}
raw=(-flto -c lend.ll -Xclang -disable-llvm-passes -Wno-override-module -o lend.bc)
target_cc "${raw[@]}"; target_cc -flto -c runtime.c
keeps_stores
static_llvm llvm-lto2; keeps_stores --llvm-path=static

# ld.lld writes this output itself.
ARCH=gfx90a
sed -i 's/ptx_kernel/amdgpu_kernel/' lend.ll; amd_cc "${raw[@]}"; amd_cc -flto -c runtime.c
keeps_stores
