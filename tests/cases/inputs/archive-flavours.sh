# Every kind of archive gives the same image, whatever its index says.
# needs: llvm
cubin main.c helper.c again.c spare.c
link main.cubin helper.cubin; want_ok; mv out expected
llvm-ar --format=gnu qcs gnu.a spare.cubin helper.cubin
llvm-ar --format=bsd qcs bsd.a spare.cubin helper.cubin
llvm-ar --format=darwin qcs darwin.a spare.cubin helper.cubin
llvm-ar qcS no-index.a spare.cubin helper.cubin
SYM64_THRESHOLD=0 llvm-ar qcs wide.a spare.cubin helper.cubin; want grep -q /SYM64/ wide.a
llvm-ar qcS nested.a gnu.a
# This index lists another name, as if the member had been rebuilt since.
perl -0777 -pe 's/helper\0/absent\0/' gnu.a >stale.a; want not cmp -s gnu.a stale.a
for library in gnu bsd darwin no-index wide nested stale; do
  link main.cubin $library.a
  want_ok; want cmp out expected
done
