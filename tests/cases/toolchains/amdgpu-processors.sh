# The processors of LLVM 23 are told apart, and one that is newer still fits no target.
# needs: llvm llvm-tools new-llvm
put entry.c <<<'int helper(int); KERNEL void entry(int *p) { *p = helper(*p); }'
new_cc() { PATH=$NEW_LLVM_BIN:$PATH amd_cc -c "$@"; }
for CPU in $(new_cc --print-supported-cpus 2>&1 | grep -oE '^\s+gfx(1154|117.|13..|[0-9-]+-generic)$'); do
  new_cc -mcode-object-version=6 helper.c -o new.o; invoke inspect new.o; want_named "$CPU"
done
CPU=gfx90a ARCH=gfx90a
amd_cc -c entry.c helper.c
cp helper.o future.o; printf '\xf0' | dd of=future.o bs=1 seek=48 conv=notrunc status=none
archive libhelper.a future.o new.o helper.o; archive libfuture.a future.o
link entry.o libhelper.a; want_ok; want_mark 5a17c0d1
link entry.o future.o; want_failure; want_named "future.o has no code for gfx90a" "a processor unknown"
link entry.o libfuture.a; want_failure; want_named "undefined symbol: helper" "a processor unknown"
