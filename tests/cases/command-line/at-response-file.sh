# @file is expanded, with quoted paths that hold spaces.
# needs: llvm
cubin main.c helper.c; mv helper.cubin "my helper.cubin"
echo 'main.cubin "my helper.cubin"' >args.txt
link @args.txt
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
