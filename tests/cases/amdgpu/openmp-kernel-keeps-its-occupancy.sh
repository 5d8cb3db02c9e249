# An OpenMP kernel reserves no LDS behind its last variable. A bound on its registers that would give
# it another wave is dropped in silence if it cannot be kept, or only by spilling.
# needs: llvm llvm-tools llvm>=22
ARCH=gfx90a
put regions.ll <<'EOF'
target triple = "amdgcn-amd-amdhsa"
@sum = internal addrspace(3) global double poison, align 8
@count = internal addrspace(3) global i32 poison, align 4

define amdgpu_kernel void @padded(double %x, i32 %n) "kernel" {
  store volatile double %x, ptr addrspace(3) @sum
  store volatile i32 %n, ptr addrspace(3) @count
  ret void
}

define amdgpu_kernel void @fixed() "kernel" {
  call void asm sideeffect "", "~{v65}"()
  ret void
}

define amdgpu_kernel void @crowded() "kernel" "amdgpu-agpr-alloc"="0" {
  %a = call <32 x i32> asm sideeffect "", "=v"()
  %b = call <32 x i32> asm sideeffect "", "=v"()
  %c = call i64 asm sideeffect "", "=v"()
  call void asm sideeffect "", "v"(i64 %c)
  call void asm sideeffect "", "v"(<32 x i32> %a)
  call void asm sideeffect "", "v"(<32 x i32> %b)
  ret void
}
EOF
llvm-as regions.ll -o regions.bc
field() { # kernel field
  llvm-readelf --notes out | awk -v RS='\n  - ' -v kernel="$1" -v field=".$2:" '
    $0 ~ "symbol: *" kernel ".kd" { for (at = 1; at < NF; at++) if ($at == field) print $(at + 1) }'
}
link regions.bc --lto-partitions=1000; want_silence
want test "$(field padded group_segment_fixed_size)" = 12
for kernel in fixed crowded; do
  want test "$(field $kernel vgpr_count)" = 66
  want test "$(field $kernel private_segment_fixed_size)" = 0
done
