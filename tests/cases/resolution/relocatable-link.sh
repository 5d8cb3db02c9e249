# -r merges cubins, leaves references open, and its output can be linked again.
# needs: llvm cuda>=13.0
cubin main.c helper.c
link -r main.cubin; want_ok; mv out part.cubin
link part.cubin helper.cubin
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
