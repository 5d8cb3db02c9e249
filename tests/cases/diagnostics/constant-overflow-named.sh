# When constant memory overflows only once objects are combined, the error names the variables
# that fill it.
# needs: llvm
put blue.c <<'EOF'
__attribute__((address_space(4))) const int table_blue[10000] = {1};
KERNEL void use_blue(int *p) { *p = table_blue[*p]; }
EOF
put red.c <<'EOF'
__attribute__((address_space(4))) const int table_red[10000] = {1};
KERNEL void use_red(int *p) { *p = table_red[*p]; }
EOF
cubin red.c blue.c
link red.cubin blue.cubin
want_failure "80000 bytes of constants exceed 64 KiB"; want_named table_red table_blue
