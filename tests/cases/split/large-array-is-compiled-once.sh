# A large initialised array is turned into PTX once, not once for each part that reads it.
# needs: llvm
python3 -c 'print("const char big[] = \"" + "abcdefghij" * 30000 + "\";")' >many.c
busy 8 600 'KERNEL void k@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = big[x % 300000]; }' >>many.c
bitcode many.c
for division in "" --lto-partitions=1000; do
  rm -rf out.temps
  link $division --no-cache --save-temps many.bc; want_ok; want_defined big k0 k7
  # Under any name, since a part may rename what it holds.
  definitions=$(find out.temps -name '*.ptx' -exec cat {} + | grep -cF '[300001] = ')
  want test "$definitions" = 1
  # Nor is it printed for each part and then left out of all but one.
  rm -rf cache; link $division many.bc; want_ok
  want test "$(find cache -type f -exec cat {} + | grep -acF '[300001] = ')" -le 1
done
