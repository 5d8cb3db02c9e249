# A member that is no object (crate metadata in an rlib, a licence text) does not stop the link.
# needs: llvm
cubin main.c helper.c; echo "crate metadata" >lib.rmeta; archive libh.rlib lib.rmeta helper.cubin
link main.cubin libh.rlib
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
