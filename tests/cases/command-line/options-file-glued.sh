# clang 22 glues the path to the option with no separator (--options-filePATH); that spelling is
# expanded too.
# needs: llvm
cubin main.c helper.c
echo '"-o" "out" "-arch" "sm_90" "main.cubin" "helper.cubin"' >args.txt
invoke "--options-file$WORK/args.txt"
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
