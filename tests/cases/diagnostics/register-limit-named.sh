# When a callee needs more registers than its kernel allows, the error names both and the input
# that holds the callee.
# needs: llvm
cp "$TESTDATA/hungry.c" .
cubin hungry.c; ptx main.c
sed '/\.visible \.entry/,/^{/ s/^{/.maxnreg 32\n{/' main.ptx >capped.ptx
ptxas -c -arch $ARCH capped.ptx -o main.cubin
link main.cubin hungry.cubin
want_failure "helper exceeds the kernel's register limit"; want_named entry helper hungry.cubin
