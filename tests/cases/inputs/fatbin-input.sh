# A bare fatbin holding relocatable code is accepted.
# needs: llvm
cubin main.c helper.c
fatbinary -64 --create helper.fatbin --image3=kind=elf,sm=90,file=helper.cubin
link main.cubin helper.fatbin
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
