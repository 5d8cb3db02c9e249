# A vtable's pure and deleted functions trap, unless an input defines them. A partial link leaves them open.
# needs: llvm llvm-tools
put shape.cpp <<'EOF'
struct Shape { Shape(); virtual int area() = 0; virtual void copy() = delete; };
[[gnu::noinline]] Shape::Shape() {}
struct Square : Shape { int area() override { return 0x5a17c0d1; } };
inline void *operator new(unsigned long, void *place) { return place; }
extern "C" KERNEL void entry(Shape **shapes, int *p) { new (shapes[0]) Square; *p = shapes[1]->area(); }
EOF
put own.c <<<'void __cxa_pure_virtual(void) { *(volatile int *)8 = 0x5a17c0d2; }'
for pair in target_cc:sm_90 amd_cc:gfx90a amd_cc:gfx1100; do
  cc=${pair%:*} ARCH=${pair#*:}; CPU=$ARCH
  for form in "" -flto; do
    $cc $form -O0 -fno-rtti -c shape.cpp -o shape.o; $cc $form -c own.c -o own.o; rm -f libown.a; archive libown.a own.o
    link --why-extract=why shape.o; want_silence; want_mark 5a17c0d1; want grep -q '<built-in>' why
    link libown.a shape.o; want_silence; want_mark 5a17c0d2
    link shape.o libown.a; want_silence; want_mark 5a17c0d2
  done
done
link -r shape.o; want_ok; want_absent __cxa_pure_virtual
