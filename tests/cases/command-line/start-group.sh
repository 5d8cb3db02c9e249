# --start-group and --end-group are accepted.
# needs: llvm
cubin main.c helper.c
link main.cubin --start-group helper.cubin --end-group
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
