# -g keeps debug information, also with several units and with PTX beside them.
# needs: llvm
target_cc -O0 -g -flto -c main.c -o main.bc; target_cc -O0 -g -S helper.c -o helper.ptx; target_cc -O0 -g -S spare.c -o spare.ptx
link -g main.bc helper.ptx spare.ptx; want_ok; want grep -F .debug_info <(readelf -SW out 2>&1); mv out first
TMPDIR=$WORK/run link -g --no-cache main.bc helper.ptx spare.ptx; want cmp out first
target_cc -O2 -g -flto -c kernels.c -o kernels.bc
link --lto-partitions=3 kernels.bc; want_ok; want grep -F .debug_line <(readelf -SW out 2>&1)
