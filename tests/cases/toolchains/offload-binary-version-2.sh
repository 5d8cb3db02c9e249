# LLVM 23 packs several images into one offload binary. A version beyond that is refused.
# conda-forge has no llvm-offload-binary 23, so this is packed from the layout in llvm/Object/OffloadBinary.h.
# needs: llvm
put entry.c <<<'KERNEL void entry(int *p) { *p = 0x5a17c0d1; }'
ARCH=sm_80 cubin entry.c; mv entry.cubin sm_80; cubin entry.c; mv entry.cubin sm_90
embed() {
  python3 "$TESTDATA/offload-binary.py" "$1" sm_80 sm_90 >packed
  clang -Xclang -fembed-offload-object=packed -c host.c
}
embed 2
for arch in sm_80 sm_90; do ARCH=$arch link host.o; want_ok; want_mark 5a17c0d1; done
embed 3
link host.o; want_failure; want_named host.o "version 3"
