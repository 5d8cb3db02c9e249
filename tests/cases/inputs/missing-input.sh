# An input file that does not exist is an error that names it.
# needs: llvm
cubin main.c helper.c
link main.cubin helper.cubin kernels_typo.cubin
want_failure "an input does not exist"; want_named kernels_typo.cubin
