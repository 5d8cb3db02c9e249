# A misspelt option is an error with a suggestion; nvlink's own options reach it with their values.
# needs: llvm
cubin main.c helper.c spare.c
link main.cubin helper.cubin --whole-archiv; want_failure; want_named "did you mean --whole-archive?"
link main.cubin helper.cubin -maxregcount 32; want_failure; want_named "did you mean --maxrregcount?"
link main.cubin helper.cubin --validate=maybe; want_failure; want_named "auto, device, static, none"
link main.cubin helper.cubin spare.cubin --kernels-used entry
want_ok; want_defined entry; want_absent spare
