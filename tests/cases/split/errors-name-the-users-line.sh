# Although PTX is assembled in shards, an error gives the line in the user's file.
# needs: llvm
ptx kernels.c; line=$(grep -n 'ret;' kernels.ptx | tail -n 1 | cut -d: -f1); sed -i "${line}s/ret;/frobnicate;/" kernels.ptx
archive libk.a kernels.ptx
link --lto-partitions=4 --whole-archive libk.a
want_failure; want_named "libk.a(kernels.ptx), line $line"; want_unnamed module.ptx
