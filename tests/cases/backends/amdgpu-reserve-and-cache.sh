# ld.lld can still extract what we did not foresee; such members are in the cache key; partitions do not change the code.
# needs: llvm llvm-tools
ARCH=gfx90a
put wrapper.c <<<'int __wrap_helper(int x) { return x ^ MARK; }'
amd_cc -flto -c main.c
for mark in 5a17c0d1 6b28d1e2; do
  amd_cc -DMARK=0x$mark -c wrapper.c; rm -f libw.a; archive libw.a wrapper.o
  link main.o libw.a --wrap=helper; want_ok; want_mark $mark
done
python3 "$TESTDATA/chain.py" 16 900 | grep -v 'address_space\|^static.* taken' | sed 's/(tile\[x & 63\] = x)\|(unsigned long)taken\| taken(\*p)/ 0/' >many.c
amd_cc -flto -c many.c
link -v many.o; want_named --lto-partitions; mv out parts
link --time --jobs=1 many.o; want test "$(runs ld.lld)" = 0
link --no-cache --jobs=1 many.o; want cmp out parts
link --lto-partitions=1 many.o
kernels() { "$LINKER" inspect "$1" | grep -E ' k[0-9]+$' | awk 'NF == 5' | sort; }
want diff <(kernels out) <(kernels parts); want test "$(kernels out | wc -l)" = 16
