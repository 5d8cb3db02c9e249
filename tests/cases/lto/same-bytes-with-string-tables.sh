# LLVM prints the variables that an initialiser names in an order that varies from run to run. The
# output does not: with debug information, as assembly, or with code generated in parts.
# needs: llvm
# shellcheck shell=bash
{
  echo "static const char *const names[] = {$(seq -s, -f '"name %g"' 40)};"
  echo 'const char *const *volatile table = names; KERNEL void entry(int *p) { *p = table[*p][5]; }'
  for n in $(seq 8); do
    echo "__attribute__((used)) static int kept$n = $n;"
    echo "__attribute__((constructor)) static void start$n(void) { *(volatile int *)&kept$n += 1; }"
  done
} >main.c
{ cat main.c; python3 "$TESTDATA/chain.py" 24 800; } >large.c
bitcode main.c; target_cc -flto -g -c main.c -o debug.bc; target_cc -flto -fvisibility=hidden -c large.c -o large.bc
repeats() {
  link --no-cache "$@"; want_ok; mv out first
  for _ in 1 2 3; do link --no-cache "$@"; want_ok; want cmp first out; done
}
repeats main.bc
repeats --lto-emit-asm main.bc
repeats -g debug.bc
repeats large.bc
repeats --time --lto-partitions=1 large.bc; want test "$(runs 'LLVM codegen')" -gt 1
