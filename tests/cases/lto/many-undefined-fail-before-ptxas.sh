# A link that lacks dozens of functions fails without assembling anything. Weak ones do not count.
# needs: llvm llvm-tools
for n in $(seq 30); do echo "ATTRIBUTE void lost$n(void); KERNEL void k$n(void) { if (lost$n) lost$n(); }"; done >calls.c
target_cc -w -flto -c calls.c -DATTRIBUTE= -o strong.bc
link -v strong.bc; want_failure; want_named "undefined symbol: lost1" "referenced by strong.bc"; want_unnamed module.ptx
link -r strong.bc; if cuda_since 13.0; then want_ok; fi
link strong.bc --kernels-used=k30; want_failure; want_named lost30; want_unnamed lost1

target_cc -flto -c calls.c '-DATTRIBUTE=__attribute__((weak))' -o weak.bc
static_llvm llvm-lto2
link weak.bc; want_ok
link weak.bc --llvm-path=static; want_ok
