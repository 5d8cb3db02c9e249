# PTX text is accepted beside cubins.
# needs: llvm
ptx main.c; cubin helper.c
link main.ptx helper.cubin
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
