# Editing a function recompiles the kernels that reach it, and no others. Moving code costs nothing.
# needs: llvm
finely=--lto-partitions=1000
build() { # the multiplier in rare(), and a line for the top of each file
  printf '%s\nunsigned total;\nunsigned common(unsigned x) { return x + total++; }
    unsigned rare(unsigned x) { return x * %s; }\n' "$2" "$1" >helpers.c
  { echo "$2"; echo 'unsigned common(unsigned), rare(unsigned);'
    busy 6 400 'KERNEL void plain@N@(unsigned *p) { unsigned x = common(*p); @WORK@ *p = x; }'
    busy 2 400 'KERNEL void special@N@(unsigned *p) { unsigned x = rare(*p); @WORK@ *p = x; }'
  } >kernels.c
  bitcode helpers.c kernels.c
  link --time $finely kernels.bc helpers.bc; want_ok
}
compiled() { awk '$1 == "slice" && $2 == "compiled" { print $6 }' log | sort | xargs; }
build 0x1234567 ''; want test "$(runs LLVM)" -ge 8
build 0x7654321 ''; want test "$(compiled)" = "special0 special1"; want test "$(runs LLVM)" = 2
want_mark 07654321; want_no_mark 01234567
build 0x7654321 'struct unused { int a; }; __attribute__((weak)) const char *idle(struct unused *p) { return p->a ? "a" : "b"; }'
want test "$(runs LLVM)$(runs ptxas)" = 00
mv out cached; link --no-cache --jobs=1 $finely kernels.bc helpers.bc; want cmp out cached

# By default small kernels share slices, of which an edit leaves most alone.
busy 40 400 'KERNEL void more@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x; }' >more.c; bitcode more.c
link --time more.bc; want_ok; want test "$(runs LLVM)" -ge 5
sed -i 's/ 200003;/ 0x1357913;/' more.c; bitcode more.c
link --time more.bc; want_ok; want test "$(runs LLVM)" = 1; want_mark 01357913
