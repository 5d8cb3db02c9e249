# Options, tools and newly shadowing libraries miss. Paths do not, and warnings return under the new names.
# needs: llvm
put deep.c <<<'int walk(int n) { return n < 2 ? n : walk(n - 1) * walk(n - 2) + 1; } KERNEL void deep(int *p) { *p = walk(*p); }'
bitcode main.c helper.c again.c; ptx deep.c; mkdir early late; archive late/libh.a helper.bc
hits() { link --time -Learly -Llate -lh "$@"; want_ok; [ "$(runs nvlink)" = 0 ]; }
want not hits main.bc deep.ptx; want_named "walk in deep.ptx is recursive"
mv deep.ptx moved.ptx
want hits main.bc moved.ptx; want_named "walk in moved.ptx is recursive"
for option in -O1 -g -Xptxas=-O1 -mllvm=-inline-threshold=0 --suppress-stack-size-warning -uhelper --cache=refresh; do
  want not hits main.bc moved.ptx $option
done
OFFLOAD_LINK_CACHE_SALT=1 want not hits main.bc moved.ptx
script shim/ptxas <<<"exec $CUDA_PATH/bin/ptxas \"\$@\""
want not hits main.bc moved.ptx --ptxas-path=shim; want hits main.bc moved.ptx --ptxas-path=shim
echo '# changed' >>shim/ptxas; want not hits main.bc moved.ptx --ptxas-path=shim
archive early/libh.a again.bc
want not hits main.bc moved.ptx; want_mark 6b28d1e2
