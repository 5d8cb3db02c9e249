# --whole-archive takes the members that fit, but never drops a kernel that only a misfit has.
# needs: llvm
cubin spare.c; mv spare.cubin new.cubin; ARCH=sm_80 cubin spare.c kernels.c
archive both.a spare.cubin new.cubin; archive partial.a new.cubin kernels.cubin
link --whole-archive both.a; want_silence; want_defined spare
link --whole-archive partial.a; want_failure; want_named "partial.a(kernels.cubin) has no code for sm_90"
