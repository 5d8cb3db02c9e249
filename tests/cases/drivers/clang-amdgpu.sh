# clang links for amdgcn through us by -fuse-ld, --ld-path and -B, and so does HIP with -fgpu-rdc.
# needs: llvm old-llvm llvm-tools
set_up; amd_cc -flto -c helper.c; archive libh.a helper.o
for route in -fuse-ld="$LINKER" --ld-path="$LINKER" "-B$SETUP/bin -fuse-ld=offload-link" -B"$SETUP/bin"; do
  rm -f out; CPU=gfx90a:xnack+ attempt amd_cc $route -flto main.c -L. -lh -Wl,--trace -o out
  want_ok; want_named "-lh: ./libh.a"; want_mark 5a17c0d1; invoke inspect out; want_named gfx90a:xnack+
done
rm libh.a; PATH=$OLD_LLVM_BIN:$PATH; amd_cc -flto -c helper.c; archive libh.a helper.o
attempt amd_cc -B"$SETUP/bin" -flto main.c -L. -lh -Wl,--trace -o out; want_ok; want_named "-lh: ./libh.a"
PATH=$LLVM_BIN:$PATH
put kernel.hip <<'EOF'
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((device)) int helper(int);
extern "C" __attribute__((global)) void entry(int *p) { *p = helper(*p); }
EOF
put callee.hip <<<'__attribute__((device)) int helper(int x) { return x ^ 0x5a17c0d1; }'
hip=(clang++ --offload-arch=gfx90a -fgpu-rdc -nogpuinc -nogpulib -O2 -fPIC)
"${hip[@]}" -c kernel.hip callee.hip; rm out
OFFLOAD_LINK_FLAGS=--time attempt "${hip[@]}" -B"$SETUP/bin" --hip-link -no-hip-rt -shared kernel.o callee.o -o out
want_ok; want test "$(runs ld.lld)" = 1; want_mark 5a17c0d1
invoke kernel.o callee.o -o out; want_ok; want_defined entry.kd
for probe in -v --version --help; do want diff <(ld.lld $probe | tail -n +3) <("$SETUP/bin/ld.lld" $probe | tail -n +3); done
attempt "$SETUP/bin/ld.lld" -v; want_named LLD
