# --allow-multiple-definition keeps the first definition across formats.
# needs: llvm
cubin main.c; for form in cubin ptx bitcode; do $form helper.c again.c; done
put both.c <<<'__attribute__((noinline)) int helper(int x) { return x ^ 0x6b28d1e2; } KERNEL void own(int *p) { *p = helper(*p); }'
cubin both.c
# A call that was assembled together with the losing function has to stay with it.
link main.cubin helper.cubin both.cubin -z muldefs; want_ok; want_mark 5a17c0d1; want_mark 6b28d1e2
for first in cubin ptx bc; do
  for second in cubin ptx bc; do
    link main.cubin helper.$first again.$second; want_failure; want_named "duplicate symbol: helper"
    link main.cubin helper.$first again.$second -z muldefs; want_ok; want_mark 5a17c0d1; want_no_mark 6b28d1e2
  done
done
