# Heavy jobs go through the launcher, under their own limit, and give the bytes of a local link.
# needs: llvm
# shellcheck shell=bash
busy 4 1000 'KERNEL void heavy@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x; }' >heavy.c
bitcode heavy.c; ptx spare.c; mkdir running
# As ssh would, it keeps neither the directory nor the environment, and has things of its own to say.
script 'my launcher' <<END
[ "\$1" = 'two words' ] || exit 9
echo "\${!#}" >>$WORK/sent; echo 'launcher: queued' >&2
mkdir $WORK/running/\$\$; sleep 0.3; ls $WORK/running | wc -l >>$WORK/counts; rmdir $WORK/running/\$\$
cd / && exec env -i TMPDIR=$WORK/tmp "\${@:2}"
END
launched() { rm -f sent counts; link --launcher="'./my launcher' 'two words'" "$@"; }
most() { sort -n counts | tail -n 1; }
link --no-cache heavy.bc spare.ptx; mv out expected

launched --jobs=1 --launcher-jobs=3 --launcher-dir='shared é' heavy.bc spare.ptx; want_silence; want cmp out expected
want test "$(grep -c "^$WORK/shared é/.*-LLVM$" sent) $(grep -c -e -ptxas sent) $(wc -l <sent)" = '4 4 8'
want test "$(most)" = 3; want test -z "$(ls -A 'shared é')"; want_no_temporaries
# Their results are cached as any others.
link --time heavy.bc; want_ok; want test "$(runs LLVM)$(runs ptxas)" = 00

SLURM_JOB_CPUS_PER_NODE='1(x2)' launched --no-cache --jobs=1 heavy.bc spare.ptx; want_silence; want test "$(most)" = 2
want_no_temporaries
launched --no-cache spare.ptx; want_silence; want test ! -e sent
launched --no-cache --dry-run heavy.bc; want_named '(through the launcher)'
launched --save-temps --time heavy.bc; want_named 'launcher is not used'; want test ! -e sent
launched --no-cache --launcher= heavy.bc; want_silence; want test ! -e sent
link --launcher='absent -n1' spare.ptx; want_failure; want_named 'cannot find absent'
