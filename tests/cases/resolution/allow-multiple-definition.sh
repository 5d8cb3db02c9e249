# With --allow-multiple-definition the first definition is used.
# needs: llvm
cubin main.c helper.c again.c
link --allow-multiple-definition main.cubin helper.cubin again.cubin
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"; want_no_mark 6b28d1e2 "the second body"
