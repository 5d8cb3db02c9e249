# LLVM 23 can name the processor in the triple: amdgpu9.0a-amd-amdhsa.
# needs: new-llvm
for pair in amdgpu9.0a:gfx90a amdgpu9.42:gfx942 amdgpu11:gfx11-generic amdgpu10.3:gfx10-3-generic; do
  "$NEW_LLVM_BIN/clang" --target="${pair%:*}-amd-amdhsa" -nogpulib -O1 -flto -c helper.c -o helper.bc
  invoke inspect helper.bc; want_success; want_named "${pair#*:}"
done
