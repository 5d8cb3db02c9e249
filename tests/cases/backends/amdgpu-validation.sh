# A code object whose kernel lacks its descriptor or metadata, or that has undefined symbols, is refused.
# needs: llvm llvm-tools
amd_cc -c main.c spare.c; amd_cc -fvisibility=default -c main.c -o open.o
ld.lld -shared spare.o -o good; invoke validate good; want_success
ld.lld -shared open.o -o open; invoke validate open; want_failure; want_named "undefined symbol in the image: helper"
llvm-objcopy -R .note spare.o bare.o; invoke bare.o; want_failure; want_named "kernel spare has no metadata"
llvm-objcopy --redefine-sym spare.kd=other spare.o lost.o; invoke lost.o; want_failure; want_named "no descriptor"
invoke --validate=device spare.o; want_failure; want_named "cannot be loaded"
