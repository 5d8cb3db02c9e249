# clang 22 and 19 link through us by -B, the configuration file or the environment script, from a path with spaces.
# needs: llvm old-llvm
SETUP="$WORK/set up é"; set_up
for bin in "$LLVM_BIN" "$OLD_LLVM_BIN"; do
  PATH=$bin:$PATH; rm -f libh.a; ptx helper.c; archive libh.a helper.ptx
  # Only we take PTX from an archive.
  through() { rm -f out; attempt target_cc main.c -L. -lh -o out "$@"; want_ok; want_defined entry; want_mark 5a17c0d1; }
  through -B"$SETUP/bin" -flto -O2
  through --config="$SETUP/clang.cfg" -flto=thin
  (. "$SETUP/env.sh"; through)
  (PATH=$PATH:$SETUP/bin; through)
done
