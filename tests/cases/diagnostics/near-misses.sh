# An undefined symbol comes with its referrers and with what almost defines it.
# needs: llvm
put caller.cpp <<<'int helper(int); KERNEL void call(int *p) { *p = helper(*p); }'
put mangled.cpp <<<'int helper(int x) { return x; }'
put other.cpp <<<'int helper(long x) { return x; }'
cubin main.c helper.c caller.cpp mangled.cpp other.cpp; ARCH=sm_80 cubin again.c; archive libold.a again.cubin
gcc -c helper.c -o host.o; archive libhost.a host.o
link main.cubin libold.a; want_failure; want_named "libold.a(again.cubin) defines it for sm_80, but this link targets sm_90"
link main.cubin libhost.a; want_failure; want_named "only for the host"
link main.cubin mangled.cubin; want_failure; want_named "mangled.cubin defines helper(int)" 'extern "C"'
link caller.cubin helper.cubin; want_failure; want_named "undefined symbol: helper(int)" 'extern "C"'
link caller.cubin other.cubin; want_failure; want_named "helper(long)" "different parameters"
for n in 1 2 3 4 5; do target_cc -Dentry=entry$n -c main.c -o m$n.o; done
link m?.o; want_failure; want_named "referenced by m3.o" "and 2 more"; want_unnamed m4.o offload_input
