# A thousand objects, and large ones, keep their order and their names on the way to nvlink.
put AAAA.cu <<<'__global__ void kAAAA(int *p) { *p = 1; } void hAAAA(int *p) { kAAAA<<<1, 1>>>(p); }'
put BBBB.cu <<<'__device__ char vBBBB[5 << 20] = {1}; void *hBBBB() { return vBBBB; }'
nvcc -arch=$ARCH -dc --no-compress AAAA.cu BBBB.cu
for n in $(seq 1000 1999); do sed "s/AAAA/$n/g" AAAA.o >$n.o; done
for n in 2000 2001 2002; do sed "s/BBBB/$n/g" BBBB.o >$n.o; done
ar rc first.a 10??.o; ar rc second.a 11??.o
same() {
  rm -f expected.c; nvlink -arch $ARCH "$@" --register-link-binaries=expected.c -o expected
  link "$@" --register-link-binaries=reg.c; want_silence; want cmp reg.c expected.c; want diff <(symbols expected) <(symbols)
}
same second.a 1[2-9]??.o 2000.o first.a; same second.a 1[2-9]??.o 2000.o first.a; same 1000.o 200?.o 1001.o
invoke cache; want_named "hits: 1"

script shim/nvlink <<'EOS'
archive=${*: -1}; echo "nvlink warning : about '$archive:$(ar t "$archive" | sed -n 2p)'"
exec "$CUDA_PATH/bin/nvlink" "$@"
EOS
link --nvlink-path=shim/nvlink first.a; want_ok; want_named "about 'first.a(1001.o)'"
