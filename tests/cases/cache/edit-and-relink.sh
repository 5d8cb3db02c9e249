# After any sequence of edits, the cached image is the uncached one; and an edit recompiles little.
# needs: llvm
RANDOM=7; seeds=(0 0 0 0); forms=(bitcode bitcode ptx cubin); inputs=(0.bc 1.bc 2.ptx 3.cubin)
build() { python3 "$TESTDATA/chain.py" 12 100 "u$1_" "${seeds[$1]}" >$1.c; ${forms[$1]} $1.c; }
for unit in 0 1 2 3; do build $unit; done
link --time "${inputs[@]}"; want_ok; all=$(runs ptxas); want test "$all" -ge 6
for _ in 1 2 3 4 5 6; do
  unit=$((RANDOM % 4)); seeds[unit]=$((RANDOM % 12)); build $unit
  link --time --jobs=$((RANDOM % 4 + 1)) "${inputs[@]}"; want_ok; want test "$(runs ptxas)" -le 2; mv out cached
  link --no-cache "${inputs[@]}"; want cmp out cached
done
link --time "${inputs[@]}"; want test "$(runs nvlink)$(runs LLVM)" = 00
