# A weak reference that nothing defines is a null pointer, not an error.
# needs: llvm
put main.c <<'EOF'
__attribute__((weak)) int hook(int);
KERNEL void entry(int *p) { *p = hook ? hook(*p) : *p + 1; }
EOF
bitcode main.c
link main.bc
want_ok; want_defined entry
