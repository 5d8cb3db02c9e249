# --time and --dry-run list the slices and what merged them, or say why there are none.
# needs: llvm
{ echo 'static unsigned (*volatile hook)(unsigned); unsigned twice(unsigned x) { return 2 * x; }'
  echo 'KERNEL void install(void) { hook = twice; } KERNEL void apply(unsigned *p) { *p = hook(*p); }'
  busy 4 400 'KERNEL void alone@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x; }'
} >program.c
bitcode program.c
link --dry-run program.bc; want_success; want test ! -e out
want_named "kernel install and 1 more" "the address of twice is taken" "apply calls through a pointer" "kernel alone0"
link --time program.bc; want_ok; want_named "slice compiled"; want_unnamed "slice cached"
link --dry-run program.bc; want_named "slice cached"; want_unnamed "slice compiled"
link --time --lto-partitions=1 program.bc; want_ok; want_named "not divided: --lto-partitions is 1"
