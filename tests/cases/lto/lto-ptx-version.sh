# LTO emits a PTX version no older than the one the bitcode was compiled for, without being told
# again at link time.
# needs: llvm cuda>=12.0
put main.c <<'EOF'
KERNEL void entry(int *p) {
  int leader;
  __asm__ volatile("{ .reg .pred q; elect.sync %0|q, 0xffffffff; }" : "=r"(leader));
  *p = leader;
}
EOF
bitcode main.c
link main.bc
want_ok; want_defined entry
