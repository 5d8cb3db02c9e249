# An archive of nvcc objects may be named twice on the line.
# needs: llvm
fat main.cu helper.cu; archive libh.a helper.o
link main.o libh.a libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
