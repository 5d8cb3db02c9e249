# The same link run twice, with different temporary directories, gives the same bytes.
# needs: llvm
bitcode main.c; cubin helper.c; archive libh.a helper.cubin
link main.bc libh.a; want_ok; mv out first
mkdir elsewhere; TMPDIR=$WORK/elsewhere link main.bc libh.a; want_ok
cmp -s first out || wrong "the two images differ"
