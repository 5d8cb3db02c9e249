# Only the symbol table says which inline functions need not be exported. LLVM 23 writes version 4.
# needs: new-llvm new-cuda
use_llvm "$NEW_LLVM_BIN"; use_cuda "$NEW_CUDA_PATH"
for name in first second; do
  put $name.cpp <<EOF
template <int N> int scale(int x) { return x * N; }
extern "C" KERNEL void $name(int *p) { *p = scale<7>(*p); }
EOF
  target_cc -O2 -fno-inline -flto -c $name.cpp -o $name.bc
done
link --lto-partitions=2 first.bc second.bc; want_ok; want_defined first second
want grep -q ' t _Z5scale' <(llvm-nm out); want not grep -q ' [TW] _Z5scale' <(llvm-nm out)
