# A --reproduce archive of several targets relinks them all, with what each had to itself.
# needs: llvm
# shellcheck shell=bash
ptx main.c helper.c spare.c; amd_cc -c main.c helper.c
repeats() {
  rm -rf bug; invoke --offload-arch=sm_90,gfx90a main.ptx helper.ptx main.o helper.o "$@" -o out --reproduce=bug.tar; want_success
  tar -xf bug.tar; (cd bug || exit; "$LINKER" --no-cache @response.txt)
  want cmp out.sm_90 bug/out.sm_90; want cmp out.gfx90a bug/out.gfx90a
}
repeats
repeats -Xarch_sm_90 spare.ptx -Xarch_gfx90a --strip-all
