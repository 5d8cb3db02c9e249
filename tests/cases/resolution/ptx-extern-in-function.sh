# PTX allows a declaration inside a function, which is where inline assembly puts it.
# shellcheck shell=bash
echo '.visible .entry entry() { .extern .func helper(); call helper, (); ret; }' | module main.ptx
echo '.visible .global .u32 sink; .visible .func helper() { st.global.u32 [sink], 0x5a17c0d1; ret; }' | module helper.ptx
link main.ptx helper.ptx; want_ok; want_mark 5a17c0d1 "the body of helper"
ar qc libhelper.a helper.ptx
link main.ptx libhelper.a; want_ok; want_mark 5a17c0d1 "the body of helper"
