# An input that is rewritten or cut during the link fails it, and poisons no cache entry.
# needs: llvm
ptx main.c; cubin helper.c again.c; archive libh.a helper.cubin; archive libagain.a again.cubin
for change in "cat libagain.a >moving.a" ": >moving.a"; do
  cp libh.a moving.a
  script shim/ptxas <<<"[ \$1 = --version ] || (cd $WORK; $change); exec $CUDA_PATH/bin/ptxas \"\$@\""
  link --ptxas-path=shim main.ptx moving.a; want_failure; want_named "during the link"; want test ! -e out; want_no_temporaries
done
link main.ptx libh.a; want_ok; want_mark 5a17c0d1
