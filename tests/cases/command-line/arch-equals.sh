# -arch=sm_90 means the same as -arch sm_90.
# needs: llvm
cubin main.c helper.c
invoke -arch=sm_90 -o out main.cubin helper.cubin
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
