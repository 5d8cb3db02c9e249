# An indirect call may name a table or a list of functions in place of a prototype, and "label<N>" in
# .branchtargets stands for label0 to labelN-1. Each assembles in a module large enough to be cut.
# shellcheck shell=bash disable=SC2016
kernels() {
  echo ".visible .global .u32 sink; .func one() { ret; } .func two() { ret; }"
  echo ".visible .global .u64 table[2] = {one, two};"
  for k in $(seq 8); do
    echo ".visible .entry kernel$k(.param .u32 p) { .reg .b64 %rd1; .reg .b32 %r1; $1"
    seq -f 'st.volatile.global.u32 [sink], %g;' 150; echo 'ret; }'
  done
}
kernels 'ld.global.u64 %rd1, [table]; call %rd1, (), table;' | module table.ptx
kernels 'ld.global.u64 %rd1, [table]; list: .calltargets one, two; call %rd1, (), list;' | module list.ptx
kernels 'ld.param.u32 %r1, [p]; list: .branchtargets $L__BB0_<2>; brx.idx %r1, list; $L__BB0_0: trap; $L__BB0_1:' | module labels.ptx
for name in table list labels; do link $name.ptx; want_ok; want_defined kernel1 kernel8; done
