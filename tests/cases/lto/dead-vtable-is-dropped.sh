# Once LTO resolves the only virtual call the vtable is dead, and with it a virtual function that
# calls something the device lacks.
# needs: llvm
put kernel.cpp <<'EOF'
extern "C" int elsewhere(int);
struct A {
  virtual int used(int x) const { return x ^ 0x5a17c0d1; }
  virtual int never(int x) const { return elsewhere(x); }
};
int use(const A &, int);
extern "C" KERNEL void entry(int *p) { A a; *p = use(a, *p); }
EOF
put use.cpp <<'EOF'
struct A { virtual int used(int) const; virtual int never(int) const; };
int use(const A &a, int x) { return a.used(x); }
EOF
for name in kernel use; do target_cc -O2 -flto -fno-rtti -c $name.cpp -o $name.bc; done
bitcode kernels.c
for others in "" "--lto-partitions=1000 kernels.bc"; do
  link kernel.bc use.bc $others
  want_ok; want_defined entry; want_mark 5a17c0d1; want_absent _ZTV1A
done
