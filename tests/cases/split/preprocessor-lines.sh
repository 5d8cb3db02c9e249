# ptxas refuses #if, and takes #line. Pruning must not turn such lines into comments.
# shellcheck shell=bash
with_lines() {
  module main.ptx <<EOF
.visible .global .u32 sink;
.visible .func unused() { ret; }
.visible .entry entry() {
$1
  st.global.u32 [sink], 0x5a17c0d1;
$2
  ret;
}
EOF
}
with_lines '#if 0' '#endif'
link main.ptx; want_failure "ptxas knows no #if"; want_named "near '#'"
with_lines '#line 7 "main.c"' ''
link main.ptx; want_ok; want_mark 5a17c0d1
