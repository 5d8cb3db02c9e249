# PTX members of an archive are extracted lazily like any other.
# needs: llvm
cubin main.c; ptx helper.c spare.c; archive libh.a spare.ptx helper.ptx
link main.cubin libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"; want_absent spare
