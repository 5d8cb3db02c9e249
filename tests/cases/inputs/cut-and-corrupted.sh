# However an input is cut or damaged, we exit 0 or 1; and a cut one is named.
# needs: llvm
cubin main.c helper.c; bitcode helper.c; ptx helper.c; archive libh.a helper.cubin; fat helper.cu
RANDOM=1
for input in helper.cubin helper.bc helper.ptx libh.a helper.o; do
  size=$(stat -c %s $input)
  for percent in 10 50 90; do
    head -c $((size * percent / 100)) $input >cut
    link main.cubin cut; want_failure "$input was cut"; want_named cut
  done
  for _ in $(seq 8); do
    cp $input damaged
    for _ in 1 2 3; do printf "\\x$(printf %x $((RANDOM % 256)))" | dd of=damaged bs=1 seek=$((RANDOM % size)) conv=notrunc status=none; done
    link --tool-timeout=20 main.cubin damaged; want test "$RC" -le 1
  done
done
want_no_temporaries
