# Inline assembly may declare a function inside another, also where code is generated in parts.
# needs: llvm
# shellcheck shell=bash
python3 "$TESTDATA/chain.py" 24 800 >chain.c
echo 'KERNEL void entry(void) { asm volatile("{ .extern .func helper(); call helper, (); }"); }' >>chain.c
echo '.visible .global .u32 sink; .visible .func helper() { st.global.u32 [sink], 0x5a17c0d1; ret; }' | module helper.ptx
target_cc -flto -fvisibility=hidden -c chain.c -o chain.bc
link chain.bc helper.ptx; want_ok; want_mark 5a17c0d1 "the body of helper"
link --time --lto-partitions=1 chain.bc helper.ptx; want_ok
want test "$(runs 'LLVM codegen')" -gt 1; want_mark 5a17c0d1 "the body of helper"
