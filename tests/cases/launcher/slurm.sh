# Under Slurm a link's jobs run on both nodes, and losing one in mid-link changes nothing.
# needs: llvm slurm
# shellcheck shell=bash disable=SC2016
busy 4 1000 'KERNEL void heavy@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x; }' >heavy.c
bitcode heavy.c; link --no-cache heavy.bc; mv out expected
spread() {
  rm -rf out nodes cluster
  attempt timeout -s KILL 120 "$TESTDATA/two-slurm-nodes" cluster "$LINKER" --no-cache --launcher="srun -n1 --exact $WORK/task" heavy.bc -o out
  want_ok; want cmp out expected; want_no_temporaries
}

script task <<<'echo $SLURMD_NODENAME >>nodes; exec "$@"'
spread; want_silence; want test "$(sort -u nodes | xargs) $(wc -l <nodes)" = 'n1 n2 8'

# The first job on n2 takes down its node's daemon, and that of its own step.
script task <<<'[ $SLURMD_NODENAME = n1 ] || kill -KILL $(cat cluster/n2.pid) $PPID $$; exec "$@"'
SLURMD_TIMEOUT=6 spread; want_named 'jobs that fail through the launcher are run here'
