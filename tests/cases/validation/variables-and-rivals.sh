# An image that lacks a variable, or holds the definition that lost, is refused.
# needs: llvm
put user.c <<<'extern int level; int spare = 1; KERNEL void k(int *p) { *p = level; }'
put short.c <<<'extern int level; KERNEL void k(int *p) { *p = level; }'
put first.c <<<'__attribute__((weak)) int level = 0x11111111;'
put second.c <<<'__attribute__((weak)) int level = 0x22222222;'
cubin user.c short.c first.c second.c
script swapping/nvlink <<EOF
"$CUDA_PATH/bin/nvlink" "\$@" || exit
while [ \$# -gt 1 ] && [ "\$1" != -o ]; do shift; done
[ \$# -lt 2 ] || cp "$WORK/substitute" "\$2"
EOF
with_image_of() {
  link "$@"; want_ok; mv out substitute
  link --no-cache --nvlink-path=swapping user.cubin first.cubin second.cubin
}
with_image_of user.cubin first.cubin; want_ok
with_image_of user.cubin second.cubin; want_failure; want_named "wrong definition of level" second.cubin
with_image_of short.cubin first.cubin; want_failure; want_named spare user.cubin
