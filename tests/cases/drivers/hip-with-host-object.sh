# clang --hip-link gives the device linker an empty file for each ordinary object of the program.
# needs: llvm llvm-tools
put kernel.hip <<'EOF'
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void entry(int *p) { *p = 0x5a17c0d1; }
EOF
hip=(clang++ --offload-arch=gfx90a -fgpu-rdc -nogpulib -nogpuinc -fPIC -O1 -w --no-offload-new-driver)
set_up; "${hip[@]}" -c kernel.hip; gcc -fPIC -c host.c
OFFLOAD_LINK_FLAGS=--time attempt "${hip[@]}" -B"$SETUP/bin" --hip-link -no-hip-rt -shared \
  kernel.o host.o -o out
want_ok; want test "$(runs ld.lld)" -gt 0; want grep -aq entry.kd out; want_mark 5a17c0d1
