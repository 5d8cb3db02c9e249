# The second program that uses a library compiles only its own kernel.
# needs: llvm
{ echo 'unsigned calls; unsigned count(unsigned x) { return x + calls++; }'
  busy 8 400 'KERNEL void library@N@(unsigned *p) { unsigned x = count(*p); @WORK@ *p = x; }'
} >library.c
bitcode library.c; archive library.a library.bc
for name in first second; do
  busy 1 400 "unsigned count(unsigned); KERNEL void $name(unsigned *p) { unsigned x = count(*p); @WORK@ *p = x; }" >$name.c
  bitcode $name.c
  link --time $name.bc library.a; want_ok; want_defined $name library0 library7
done
want test "$(runs LLVM)$(runs ptxas)" = 11
