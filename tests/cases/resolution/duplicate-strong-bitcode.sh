# Two strong definitions in bitcode are an error, as they are in cubins.
# needs: llvm
bitcode main.c helper.c again.c
link main.bc helper.bc again.bc
want_failure "helper is defined twice"; want_named helper
