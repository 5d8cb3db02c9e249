# --save-temps works with more than one LTO partition.
# needs: llvm
bitcode kernels.c
link --save-temps -plugin-opt=lto-partitions=2 kernels.bc
want_ok; want_defined k0 k1 k2 k3 k4 k5 k6 k7
