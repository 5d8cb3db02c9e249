# Thin and BSD archives, `ld -r` objects and raw code beside nvcc's objects all link, and only host objects are registered.
# needs: llvm
put other.cu <<<'extern "C" __global__ void other(int *p) { *p = 1; }'
fat main.cu helper.cu other.cu; ptx helper.c; bitcode helper.c; cubin helper.c
registered() { link --register-link-binaries=reg.c "${@:2}"; want_ok; want_mark 5a17c0d1; want grep -x "#define NUM_PRELINKED_OBJECTS $1" reg.c; }
llvm-ar --format=bsd qcs bsd.a helper.o; llvm-ar qcsT thin.a helper.o
registered 2 main.o bsd.a; registered 2 main.o thin.a; registered 2 main.o helper.o helper.o
ld -r other.o helper.o main.o -o merged.o
registered 3 merged.o; want_defined entry other
for raw in helper.cubin helper.ptx helper.bc; do
  archive lib$raw.a $raw; registered 1 main.o lib$raw.a; want grep main_cu reg.c
done
