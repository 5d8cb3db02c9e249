# However PTX is cut, each function's machine code is what one ptxas gives.
nvcc -arch=$ARCH -rdc=true -ptx "$TESTDATA/tangle.cu" -o tangle.ptx; ptxas -c -arch $ARCH tangle.ptx -o whole.cubin
code() { cuobjdump -res-usage "$1" 2>&1 | paste -sd' ' | grep -oE 'Function [^ ]+ +REG:[1-9][^F]*' | sed 's/ *$//' | sort; }
sizes() { readelf -sW "$1" 2>/dev/null | awk '$4 == "FUNC" { sub(/\$ol\$.*/, "", $NF); print $NF, $3 }' | sort -u; }
link whole.cubin; want_ok; mv out whole
for parts in 2 5 64; do
  link --time --lto-partitions=$parts tangle.ptx; want_ok; want test "$(runs ptxas)" -gt 1
  want diff <(code whole) <(code out); want diff <(sizes whole) <(sizes out)
done
