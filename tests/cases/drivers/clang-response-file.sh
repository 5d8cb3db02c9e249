# A command line long enough for clang to write a response file works.
# needs: llvm old-llvm
set_up; cubin main.c helper.c; directory="$(printf 'long name %.0s' $(seq 20))"; mkdir "$directory"
for n in $(seq 700); do archive "$directory/$n.a" helper.cubin; done
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  PATH=$bin:$PATH; rm -f out; mv main.cubin main.o 2>/dev/null || true
  attempt target_cc -v -B"$SETUP/bin" main.o "$directory"/*.a -o out; want_ok; want_mark 5a17c0d1
  [ "$bin" != "$LLVM_BIN" ] || want_named --options-file
done
