# Constructors of the same name from a cubin and from bitcode both reach the image, with the
# kernel that runs them.
# needs: llvm
put one.c <<'EOF'
int one_state;
__attribute__((constructor)) static void setup(void) { *(volatile int *)&one_state = 0x5a17c0d1; }
EOF
put two.c <<'EOF'
int two_state;
__attribute__((constructor)) static void setup(void) { *(volatile int *)&two_state = 0x6b28d1e2; }
EOF
cubin one.c; bitcode two.c
link one.cubin two.bc
want_ok; want_defined 'nvptx$device$init'
want_mark 5a17c0d1 "the cubin's constructor"; want_mark 6b28d1e2 "the bitcode's constructor"
