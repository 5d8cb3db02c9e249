# nvcc's links that give PTX, or only a registration, do so and touch nothing else. No link succeeds with nothing to show.
set_up; nvcc=$SETUP/cuda/bin/nvcc; fat main.cu helper.cu
for f in main helper; do nvcc -arch=$ARCH -dlto -dc $f.cu -o lto-$f.o; done
for code in sm_90 compute_90; do
  attempt "$nvcc" -gencode arch=compute_90,code=$code -dlto -dlink -ptx lto-*.o -o out.ptx; want_silence
  want grep '\.entry entry' out.ptx; want ptxas -arch $ARCH out.ptx -o /dev/null; rm out.ptx
done

echo precious >a.out
attempt "$nvcc" -arch=compute_90 -dlink main.o helper.o -o virtual.o; want_success
attempt "$nvcc" -arch=compute_90 -dlink main.o helper.o -Xnvlink missing.o -o virtual.o; want test "$RC" != 0
attempt "$nvcc" -gencode arch=compute_90,code=lto_90 -dlto -dlink lto-*.o -o empty.o; want test "$RC" != 0; want_named lto_90
want grep -x precious a.out

protector=(); ! cuda_since 12.9 || protector=(--device-stack-protector false)
ARCH=compute_90 link main.o helper.o "${protector[@]}"; want_ok; want_defined entry
