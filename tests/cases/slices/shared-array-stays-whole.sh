# In an OpenMP slice, a small array in shared memory keeps its size and its wide accesses.
# needs: llvm llvm-tools llvm>=22
put region.ll <<'EOF'
target triple = "nvptx64-nvidia-cuda"
@a_shared = internal addrspace(3) global [24 x i8] poison, align 16
define i32 @__kmpc_target_init(ptr %environment, ptr %launch) {
  ret i32 -1
}
define ptx_kernel void @k(ptr %p, double %x, double %y) {
  %second = getelementptr i8, ptr addrspace(3) @a_shared, i64 8
  call i32 @__kmpc_target_init(ptr null, ptr null)
  store double %x, ptr addrspace(3) @a_shared, align 16
  store double %y, ptr addrspace(3) %second, align 8
  fence seq_cst
  %u = load double, ptr addrspace(3) @a_shared, align 16
  %v = load double, ptr addrspace(3) %second, align 8
  %sum = fadd double %u, %v
  store double %sum, ptr %p
  ret void
}
EOF
llvm-as region.ll
link region.bc --lto-partitions=1000 --save-temps; want_ok
cat out.temps/*/*/module.ptx >log; want_named st.shared.v2 ld.shared.v2 '[24];'
