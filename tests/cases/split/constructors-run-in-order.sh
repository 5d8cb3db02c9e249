# An initialiser sees what a constructor of higher priority stored in an inline variable of another
# file, however the program is divided.
# needs: llvm
put level.h <<<'inline int level = 0x6b28d1e2;'
put early.cpp <<'EOF'
#include "level.h"
__attribute__((constructor(101))) static void set() { *(volatile int *)&level = 0x5a17c0d1; }
EOF
put get.cpp <<'EOF'
#include "level.h"
int get_level() { return level; }
EOF
put main.cpp <<'EOF'
int get_level();
int seen = get_level() ^ 0x01010101;
extern "C" KERNEL void report(int *p) { *p = seen; }
EOF
busy 110 100 'int early@N@(unsigned x) { @WORK@ return x; }' >>early.cpp
busy 110 100 'int get@N@(unsigned x) { @WORK@ return x; }' >>get.cpp
bitcode early.cpp get.cpp main.cpp
for division in "" --lto-partitions=1000; do
  link $division early.bc get.bc main.bc; want_ok; want_defined report; want_mark 5a17c0d1
  want_no_mark 6a29d0e3 "'seen' as worked out before the constructor has run"
done
