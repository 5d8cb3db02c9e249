# A virtual call names no symbol, yet reaches an override that only another file's kernel uses.
# needs: llvm
put shape.h <<'EOF'
#define EXPORT extern "C" __attribute__((visibility("default")))
struct Shape { virtual int area() = 0; };
inline void *operator new(unsigned long, void *place) { return place; }
EOF
put make.cpp <<'EOF'
#include "shape.h"
struct Square : Shape { int area() override { return 0x5a17c0d1; } };
EXPORT KERNEL void make_square(void *place) { new (place) Square; }
EOF
put use.cpp <<'EOF'
#include "shape.h"
struct Circle : Shape { int area() override { return 0x6b28d1e2; } };
EXPORT KERNEL void make_circle(void *place) { new (place) Circle; }
EXPORT KERNEL void measure(Shape *shape, int *result) { *result = shape->area(); }
EOF
# Each file is large enough to be worth a job of its own.
for name in make use; do
  echo "EXPORT const char ${name}_padding[] = \"$(seq -s, 40000)\";" >>$name.cpp
done
put pure.c <<<'void __cxa_pure_virtual(void) { __builtin_trap(); }'; cubin pure.c
measure_holds() { llvm-readelf -x .text.measure out | grep "$1" >/dev/null; }
for option in -fno-whole-program-vtables -fwhole-program-vtables -fvirtual-function-elimination; do
  for name in make use; do
    target_cc -O2 -flto $option -fvisibility=hidden -fno-rtti -c $name.cpp -o $name.bc
  done
  for division in "" --lto-partitions=1000; do
    link $division make.bc use.bc pure.cubin; want_ok; want_defined make_square make_circle measure
    want_mark 5a17c0d1 "Square's area, with $option"
    want_mark 6b28d1e2 "Circle's area, with $option"
    # The call stays indirect, or chooses between both.
    if measure_holds e2d1286b; then want measure_holds d1c0175a; fi
    if measure_holds d1c0175a; then want measure_holds e2d1286b; fi
  done
done
