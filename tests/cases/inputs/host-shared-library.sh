# Host shared libraries on the line, by path or found by -l, are passed over, as build systems
# expect of nvlink.
# needs: llvm
cubin main.c helper.c; clang -shared -fPIC -nostdlib -fuse-ld=lld host.c -o libhost.so
link main.cubin helper.cubin libhost.so -L. -lhost
want_ok; want_defined entry; want_mark 5a17c0d1 "the body of helper"
