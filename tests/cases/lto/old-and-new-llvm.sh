# LLVM 19 marks CUDA kernels by metadata, which both versions must honour. Bitcode that is too new is named.
# needs: llvm old-llvm llvm>=22
put kern.cu <<'EOF'
extern "C" __attribute__((global, visibility("hidden"), launch_bounds(64))) void entry(int *p) { *p ^= 0x5a17c0d1; }
EOF
put start.c <<<'int state; __attribute__((constructor)) static void start(void) { *(volatile int *)&state = 1; }'
"$OLD_LLVM_BIN/clang" -w -x cuda --offload-arch=$ARCH --cuda-device-only -fgpu-rdc -nocudainc -nocudalib \
  --cuda-path="$CUDA_PATH" -O1 -emit-llvm -c kern.cu -o old.bc
PATH=$OLD_LLVM_BIN:$PATH bitcode start.c
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  link --llvm-path="$bin" old.bc start.bc -plugin-opt=-mattr=+ptx88; want_silence; want_defined entry 'nvptx$device$init'
  link --llvm-path="$bin" --lto-emit-asm old.bc; want grep -F '.maxntid 64' out
done
bitcode spare.c
link --llvm-path="$OLD_LLVM_BIN" spare.bc; want_failure; want_named "spare.bc is bitcode from LLVM $(llvm_version)" "LLVM 19"
PATH=$OLD_LLVM_BIN:$PATH link spare.bc; want_ok
