# A cubin for another architecture is refused by its own name.
# needs: llvm
cubin main.c; ARCH=sm_80 cubin helper.c
link main.cubin helper.cubin
want_failure "an input is for sm_80"; want_named helper.cubin
