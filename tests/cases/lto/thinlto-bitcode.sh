# Bitcode compiled with -flto=thin links, also beside full bitcode.
# needs: llvm
for f in main helper; do target_cc -flto=thin -c $f.c -o $f.bc; done
bitcode spare.c
link main.bc helper.bc spare.bc
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
