# The same archive of nvcc objects may arrive under two paths (build tree and install tree).
# needs: llvm
fat main.cu helper.cu; archive libh.a helper.o; mkdir installed; cp libh.a installed/libh.a
link main.o libh.a installed/libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
