# The same link gives the same bytes without the cache, whatever the directories and job count.
# needs: llvm
bitcode main.c kernels.c; cubin helper.c; archive libh.a helper.cubin
for division in "" --lto-partitions=1000; do
  line=(--no-cache --time ${division:+"$division"} main.bc kernels.bc libh.a)
  link "${line[@]}"; want_ok; mv out first
  for jobs in 1 3; do
    mkdir -p elsewhere$jobs
    TMPDIR=$WORK/elsewhere$jobs link --jobs=$jobs "${line[@]}"
    want_ok; want test "$(runs LLVM)" -gt 0; want cmp first out
  done
done
