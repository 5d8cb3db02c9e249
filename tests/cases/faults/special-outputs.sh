# An output that is an input is refused; devices and pipes are written in place; a failure removes the old image.
# needs: llvm
cubin main.c helper.c; cp helper.cubin original; llvm-ar qcT thin.a helper.cubin; ln -s helper.cubin alias
for line in "helper.cubin -o helper.cubin" "helper.cubin -o alias" "thin.a -o helper.cubin" "missing helper.cubin -o helper.cubin" \
  "helper.cubin -Map helper.cubin" "--bogus helper.cubin -o helper.cubin"; do
  invoke -arch $ARCH main.cubin $line; want_failure; want cmp helper.cubin original
done
invoke main.cubin helper.cubin -o /dev/null; want_silence; want test -c /dev/null
invoke main.cubin -o /dev/null; want_failure; want test -c /dev/null
link main.cubin helper.cubin; "$LINKER" main.cubin helper.cubin -o /dev/stdout | cmp - out
invoke main.cubin -o out; want_failure; want test ! -e out
