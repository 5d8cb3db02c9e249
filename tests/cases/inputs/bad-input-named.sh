# An input that is no object file is an error that names it.
# needs: llvm
cubin main.c helper.c; head -c 40 helper.cubin | tr "\177" "\001" >damaged.cubin
link main.cubin helper.cubin damaged.cubin
want_failure "an input is damaged"; want_named damaged.cubin
