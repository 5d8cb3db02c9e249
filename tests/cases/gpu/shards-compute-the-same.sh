# A module full of local state, shared memory and function pointers works however it is cut.
# needs: gpu
nvcc -arch=$ARCH -rdc=true -ptx "$TESTDATA/tangle.cu" -o tangle.ptx
for parts in 1 3 64; do link --lto-partitions=$parts tangle.ptx; want_ok; invoke run out check; want_silence; done
