# A link without device code reaches the real linker unchanged, and so do its probes.
# needs: llvm
put hello.c <<<'int main(void) { return 0; }'; gcc -c hello.c; set_up
clang -fuse-ld=lld hello.o -o expected; clang --ld-path="$LINKER" hello.o -o out; want cmp out expected
gcc hello.o -o expected; gcc -B"$SETUP/host" hello.o -o out; want cmp out expected
gcc -B"$SETUP/host" -flto hello.c -o out; ./out
attempt clang --ld-path="$LINKER" -Wl,--version; want_named LLD
attempt clang --ld-path="$LINKER" hello.o -lnosuch; want_named "unable to find library -lnosuch"
