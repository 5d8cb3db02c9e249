# A function that only unreachable code needs may stay undefined, and so may the driver's.
# needs: llvm
put code.c <<'EOF'
int nowhere(int);
void *malloc(unsigned long);
int never_called(int x) { return nowhere(x); }
KERNEL void entry(void **p) { *p = malloc(8); }
EOF
cubin code.c; ptx code.c; bitcode code.c
for input in code.cubin code.ptx code.bc; do link $input; want_silence; want_defined entry; done
