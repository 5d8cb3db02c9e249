# A register or parameter may hide a function of its module, and keeps its name when that is renamed.
# shellcheck shell=bash
{
  echo '.visible .global .u32 sink; .extern .func outside(); .func f() { call outside; ret; }'
  echo '.visible .entry calls() { call f; ret; }'
  echo '.visible .entry hides(.param .u32 f) { .reg .b32 r; ld.param.u32 r, [f]; st.global.u32 [sink], r; ret; }'
  echo '.visible .entry both() { { .reg .b32 f; mov.b32 f, 0x5a17c0d1; st.global.u32 [sink], f; } call f; ret; }'
} | module main.ptx
echo '.visible .func outside() { ret; }' | module outside.ptx
link --time --lto-partitions=8 main.ptx outside.ptx; want_ok; want test "$(runs ptxas)" -gt 2
want_defined calls hides both; want_mark 5a17c0d1
