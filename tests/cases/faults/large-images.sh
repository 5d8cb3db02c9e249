# nvlink writes a large image beside the output. It appears like any other, and a failure leaves nothing.
for n in 1 2; do module big$n.ptx <<<".visible .global .b8 table$n[5000000] = {$n};"; ptxas -c -arch $ARCH big$n.ptx -o big$n.cubin; done
module open.ptx <<<'.extern .func missing(); .visible .entry k() { call missing, (); ret; }'
link big?.cubin --save-temps; want_ok; want_defined table1 table2; mv out expected; rm -r out.temps
(umask 027; link big?.cubin; want_ok; want cmp out expected; want test "$(stat -c %a out)" = 750)
! cuda_since 13.0 || (umask 022; invoke big?.cubin -r -o out; want_ok; want test "$(stat -c %a out)" = 644)
mkdir "sub é"; ln out "sub é/out"; cp out before; invoke big?.cubin -o "sub é/out"; want_success
want cmp "sub é/out" expected; want cmp out before; want test "$(ls -A "sub é")" = out
want cmp <("$LINKER" big?.cubin -o -) expected; want cmp <("$LINKER" big?.cubin -o /dev/stdout) expected
link big?.cubin --fatbin; want_ok; want not cmp -s out expected
invoke big?.cubin open.ptx -o out; want_failure; want_named missing; want test ! -e out
(ulimit -f 9000; link big?.cubin; want_failure; want test ! -e out)
invoke big?.cubin -o nowhere/out; want_failure; want_named nowhere/out
want_no_temporaries
