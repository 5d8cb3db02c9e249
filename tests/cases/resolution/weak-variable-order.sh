# Of two weak variables the image has the one that resolution chose: a member extracted later loses,
# although its archive comes first.
# needs: llvm
put main.c <<'EOF'
__attribute__((weak)) int setting = 0x5a17c0d1;
int helper(void);
KERNEL void entry(int *p) { *p = setting + helper(); }
EOF
put member.c <<<'__attribute__((weak)) int setting = 0x6b28d1e2; int helper(void) { return 1; }'
cubin main.c member.c; ptx main.c member.c; bitcode main.c member.c
for member in cubin ptx bc; do
  archive lib$member.a member.$member
  for main in cubin ptx bc; do
    link lib$member.a main.$main; want_ok; want test "$(value_of setting)" = 5a17c0d1
  done
done
