# A link in which no archive member is needed gives a valid empty image.
# needs: llvm
cubin helper.c; archive libh.a helper.cubin
link libh.a
want_ok; llvm-readelf -h out >header.txt 2>&1 || wrong "the output is not ELF"; want_absent helper
