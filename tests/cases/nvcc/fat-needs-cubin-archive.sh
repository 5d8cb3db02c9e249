# References made by an nvcc object extract members from an archive of cubins.
# needs: llvm
fat main.cu; cubin helper.c; archive libh.a helper.cubin
link main.o libh.a
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
