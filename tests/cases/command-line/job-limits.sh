# No more tools run at once than --jobs or make's jobserver allows, and make gets its tokens back.
# needs: llvm make
for n in 1 2 3 4 5 6; do module k$n.ptx <<<".visible .entry k$n() { ret; }"; done
script shim/ptxas <<EOF
[ "\$1" != --version ] || exit 0
mkdir $WORK/running/\$\$; sleep 0.3; ls $WORK/running | wc -l >>$WORK/counts; rmdir $WORK/running/\$\$
exec $CUDA_PATH/bin/ptxas "\$@"
EOF
mkdir running
most() { sort -n counts | tail -n 1; rm counts; }
link --no-cache --ptxas-path=shim --jobs=1 k?.ptx; want_ok; want test "$(most)" = 1
link --no-cache --ptxas-path=shim --jobs=3 k?.ptx; want_ok; want test "$(most)" = 3
link --no-cache --ptxas-path=shim --jobs=6 --max-memory=70M k?.ptx; want_ok; want test "$(most)" = 2
printf 'out:\n\t+"$$LINKER" --no-cache --ptxas-path=shim --jobs=6 k?.ptx -o out\n' >Makefile
rm out; attempt make -s -j2; want_silence; want test "$(most)" = 2
