# --options-file, which clang switches to when the line gets long, is expanded before archives are
# resolved.
# needs: llvm
cubin main.c helper.c; archive libh.a helper.cubin
echo '"-o" "out" "-arch" "sm_90" "main.cubin" "libh.a"' >args.txt
invoke --options-file args.txt
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
