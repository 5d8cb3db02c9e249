# libdevice, which LLVM 3.8 wrote, and bitcode behind a wrapper header are ordinary inputs.
# shellcheck shell=bash
# needs: llvm python3
libdevice=$CUDA_PATH/nvvm/libdevice/libdevice.10.bc
put sine.c <<<'float __nv_sinf(float); KERNEL void sine(float *p) { *p = __nv_sinf(*p); }'
bitcode sine.c main.c helper.c
link sine.bc "$libdevice"; want_ok; want_defined sine
ar qcS libmath.a "$libdevice"; cubin sine.c
link sine.cubin libmath.a; want_ok; want_defined sine __nv_sinf

python3 "$TESTDATA/seeds/old-bitcode.py" helper.bc
link main.bc wrapped.bc; want_silence; want_mark 5a17c0d1
