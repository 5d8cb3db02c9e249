# Unrelated modules' local names, constructors and shared inline functions
# do not collide, and the job count does not change the image.
# needs: llvm
for n in 1 2 3; do
  put unit$n.cpp <<EOF
static const int padding[100000] = {$(seq -s, $n 100000)};
static int state;
inline int shared_count;
inline __attribute__((noinline)) int twice(int x) { return 2 * x + shared_count++; }
__attribute__((constructor)) static void start() { *(volatile int *)&state = $n; }
extern "C" KERNEL void k$n(int *p) { *p = twice(padding[*p]) + state; }
EOF
  bitcode unit$n.cpp
done
link --time --jobs=1 unit?.bc; want_ok; want_defined k1 k2 k3; mv out serial
want test "$(symbols serial | grep -c '^__init_array_object_')" = 3
want test "$(symbols serial | grep -c '^shared_count')" = 1
link --no-cache --jobs=8 unit?.bc; want cmp out serial
