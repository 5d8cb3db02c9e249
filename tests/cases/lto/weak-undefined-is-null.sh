# A weak reference that nothing defines is a null pointer, in code and in initialisers.
# needs: llvm
put main.c <<'EOF'
__attribute__((weak)) int hook(int);
__attribute__((weak)) extern int setting;
int (*hook_pointer)(int) = hook, *setting_pointer = &setting;
KERNEL void entry(volatile int *p) {
  if (hook) p[0] = hook(0x6b28d1e2); else p[1] = 0x5a17c0d1;
  if (&setting) p[2] = setting ^ 0x7c39e2f3; else p[3] = 0x4d06bfc0;
}
EOF
put present.c <<<'int setting = 1; int hook(int x) { return x; }'
bitcode main.c; cubin present.c
link main.bc; want_ok; want_defined entry hook_pointer setting_pointer
want_mark 5a17c0d1; want_mark 4d06bfc0; want_no_mark 6b28d1e2; want_no_mark 7c39e2f3
readelf -sW -r out >tables 2>/dev/null; want not grep -wE 'hook|setting' tables
link main.bc present.cubin; want_ok; want_mark 6b28d1e2; want_mark 7c39e2f3
