# An output that is a thin archive's member is an input. It survives a link that fails at an
# earlier member.
# needs: llvm
cubin main.c helper.c spare.c; llvm-ar qcT thin.a helper.cubin spare.cubin
cp spare.cubin original; rm helper.cubin
invoke main.cubin thin.a -o spare.cubin; want_failure "a member is missing"
want cmp spare.cubin original
