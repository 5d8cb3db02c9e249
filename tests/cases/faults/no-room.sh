# Without room for the output or for temporary files, the link fails and leaves nothing half written.
# needs: llvm
put big.c <<<'int table[100000] = {1};'; cubin big.c spare.c; archive libbig.a big.cubin
invoke spare.cubin -o /dev/full; want_failure; want_named /dev/full "No space"
(ulimit -f 100; link --whole-archive libbig.a; want_failure; want_named "File too large"; want test ! -e out)
(ulimit -f 100; link big.cubin; want_failure; want test ! -e out)
TMPDIR=/proc/nowhere link --no-cache spare.cubin; want_failure; want_named /proc/nowhere
invoke spare.cubin -o nowhere/out; want_failure; want_named nowhere/out
want_no_temporaries; link big.cubin; want_ok
