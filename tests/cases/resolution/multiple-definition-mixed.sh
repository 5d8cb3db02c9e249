# --allow-multiple-definition keeps the first definition across formats.
# needs: llvm
cubin main.c; for form in cubin ptx bitcode; do $form helper.c again.c; done
for first in cubin ptx bc; do
  for second in cubin ptx bc; do
    link main.cubin helper.$first again.$second; want_failure; want_named "duplicate symbol: helper"
    link main.cubin helper.$first again.$second -z muldefs; want_ok; want_mark 5a17c0d1; want_no_mark 6b28d1e2
  done
done
