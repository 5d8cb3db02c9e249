# Device code is linked by whatever route the real linker finds it or has a reason to take it.
# shellcheck shell=bash
# needs: llvm ld.gold mold
. "$TESTDATA/host-link/lib.sh"
fat kernel.cu helper.cu
archive "lib solvér.a" kernel.o; archive libhelper.a helper.o
echo 'GROUP("lib solvér.a" libhelper.a)' >more.ld
put middle.c <<<'void run(void); void middle(void) { run(); }'; gcc -shared -fPIC middle.c -o libmiddle.so
gcc -Drun=middle -c app.c -o indirect.o
for linker in "${LINKERS[@]}"; do
  host_link -fuse-ld="$linker" app.o more.ld -s -Wl,--gc-sections; want_silence; want_launch
  host_link -fuse-ld="$linker" indirect.o ./libmiddle.so "lib solvér.a" libhelper.a; want_silence; want_launch
done
# GNU ld searches /usr/local/lib without being told. A shared library links with undefined symbols.
mkdir -p root/usr/local/lib; archive root/usr/local/lib/libsolver.a kernel.o helper.o
host_link -shared -Wl,--sysroot="$WORK/root" app.o -lsolver; want_silence
want has_function "$ARCH" entry; want not grep __cudaRegisterLinkedBinary <(nm -u out)
# A script may rename the sections by which we know the modules.
put renames.ld <<<'SECTIONS { .gpu : { *(__nv_module_id) *(__nv_relfatbin) } } INSERT AFTER .rodata;'
host_link app.o "lib solvér.a" libhelper.a -T renames.ld; want_silence; want_launch
# Nothing on this line speaks of CUDA.
attempt g++ -B"$SETUP/host" -shared kernel.o helper.o -o out; want_silence; want has_function "$ARCH" entry
attempt g++ -B"$SETUP/host" -shared app.o more.ld -o out; want_silence; want has_function "$ARCH" entry
# Device code that cannot be read is not taken for none.
offset=$(grep -abo $'\x50\xed\x55\xba' kernel.o | head -n 1); cp kernel.o bad.o
printf 'junk' | dd of=bad.o bs=1 seek="${offset%%:*}" conv=notrunc status=none
host_link -shared bad.o helper.o; want_failure; want_named "bad.o: damaged"; want test ! -e out
# The linker's own errors come once, and leave no output.
host_link app.o more.ld -lnosuch; want_failure; want test "$(grep -c 'cannot find -lnosuch' log)" = 1
host_link indirect.o kernel.o libhelper.a; want_failure; want test "$(grep -c 'undefined reference' log)" = 1
want test ! -e out; want_no_temporaries
# An input that is named as the output survives.
cp app.o before.o; attempt "$SETUP/host/ld" -shared app.o libhelper.a -o app.o; want_failure; want cmp app.o before.o
