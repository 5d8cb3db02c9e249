# A kernel is launched by name from the host, so LTO keeps it whatever its visibility, as a link
# without LTO does.
# needs: llvm
put kern.cu <<'EOF'
extern "C" __attribute__((global, visibility("hidden"))) void entry(int *p) { *p ^= 0x5a17c0d1; }
extern "C" __attribute__((global)) void other(int *p) { *p = 1; }
EOF
clang -x cuda --offload-arch=$ARCH --cuda-device-only -fgpu-rdc -nocudainc -nocudalib \
  --cuda-path="$CUDA_PATH" -O1 -emit-llvm -c kern.cu -o kern.bc
link kern.bc
want_ok; want_defined other entry
