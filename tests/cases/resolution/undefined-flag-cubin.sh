# -u NAME pulls a kernel out of an archive of cubins.
# needs: llvm
cubin main.c helper.c spare.c; archive libk.a spare.cubin
link -u spare main.cubin helper.cubin libk.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"; want_defined spare
