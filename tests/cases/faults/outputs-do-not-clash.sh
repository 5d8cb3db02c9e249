# No output replaces an input or another output, however its path is spelt.
# needs: llvm
cubin main.c helper.c; cp helper.cubin original; mkdir sub
for option in -Map --why-extract --dependency-file --reproduce --time-trace; do
  link main.cubin helper.cubin $option=sub/../helper.cubin; want_failure; want_named helper.cubin
  want cmp helper.cubin original
  link main.cubin helper.cubin $option=./out; want_failure; want_named "two outputs"
done
link main.cubin helper.cubin -Map=report --why-extract=report; want_failure; want_named "two outputs" report
