# Common symbols merge to the largest, in every format.
# needs: llvm
put small.c <<<'__attribute__((common)) int pool[2]; KERNEL void entry(int *p) { *p = pool[1]; }'
put large.c <<<'__attribute__((common)) int pool[100];'
cubin small.c large.c; ptx large.c; bitcode small.c large.c
for inputs in "small.cubin large.cubin" "small.cubin large.ptx" "small.bc large.bc" "small.bc large.cubin"; do
  link -Map=- $inputs; want_ok; want grep -E '^ +400 +variable +pool' log
done
