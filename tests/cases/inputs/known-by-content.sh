# Suffixes mean nothing, and nor do spaces, accents or quotes in names.
# needs: llvm
cubin main.c spare.c; ptx helper.c
mkdir "dé jà, \"vu\""; mv main.cubin "dé jà, \"vu\"/m'ain.ptx"; mv helper.ptx helper.a
archive library helper.a; mv spare.cubin spare
export TMPDIR="$WORK/dé jà, \"vu\""
link "dé jà, \"vu\"/m'ain.ptx" library <(cat spare)
want_ok; want_defined entry spare; want_mark 5a17c0d1
