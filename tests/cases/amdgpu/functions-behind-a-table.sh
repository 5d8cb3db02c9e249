# Functions that a kernel chooses among are compiled apart, and an edit recompiles one. The kernels
# reserve what they do in one module, also with debug information.
# needs: llvm llvm-tools llvm>=22
ARCH=gfx90a
reserved() { llvm-readelf --notes "$1" | grep -E '^ {2}[- ] \.(name|[av]gpr_count|[a-z]+_segment_fixed_size|uses_dynamic_stack):'; }
build() { python3 "$TESTDATA/table.py" "$1" "$2" >table.c; amd_cc -O2 -flto "${@:3}" -c table.c; }
for style in "direct 1000" "pointer 1000 -g" "pointer 1000"; do
  # shellcheck disable=SC2086
  build $style
  link table.o --lto-partitions=1; want_ok; mv out whole
  link table.o --time; want_ok; want_unnamed "not divided"; want test "$(grep -c ' leaf job' log)" = 4
  want diff <(reserved whole) <(reserved out)
  want llvm-dwarfdump --verify --quiet out
done
build pointer 1001
link table.o --time; want_ok; want test "$(grep -c 'compiled .* leaf job' log)" = 1; mv out edited
link table.o --no-cache --jobs=1; want cmp out edited
link table.o --dry-run --no-cache; want_success; want_named "leaf job0"
