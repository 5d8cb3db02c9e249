# A failed link leaves no temporary files.
# needs: llvm
cubin main.c
link main.cubin
want_failure "helper is undefined"; want_named helper
left=$(find tmp -mindepth 1 | wc -l); [ "$left" = 0 ] || wrong "$left temporary file(s) left behind"
