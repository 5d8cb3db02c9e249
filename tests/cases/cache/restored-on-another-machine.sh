# A copy of the cache hits with the same tools and inputs at other paths, and not with a changed tool.
# needs: llvm
# shellcheck shell=bash
bitcode main.c helper.c; ptx spare.c
machine() {
  mkdir -p "$1"/{cuda/bin,run}; cp "$CUDA_PATH"/bin/{ptxas,nvlink,fatbinary} "$1/cuda/bin"
  cp "$LINKER" "$1/offload-link"; cp main.bc helper.bc spare.ptx "$1"; cd "$1" || exit
  LINKER=$PWD/offload-link; export OFFLOAD_LINK_CACHE_DIR=$PWD/cache XDG_RUNTIME_DIR=$PWD/run
}
build() { link --time --cuda-path="$PWD/cuda" "$@"; want_ok; }
(machine first; build main.bc helper.bc spare.ptx)
machine 'second é'; tar -C ../first -c cache | tar -x
build main.bc helper.bc spare.ptx; want test "$(runs LLVM)$(runs ptxas)$(runs nvlink)" = 000; want cmp out ../first/out
build main.bc helper.bc; want test "$(runs LLVM)$(runs ptxas)$(runs nvlink)" = 001

# The last byte is in the section headers, which running it does not need. Size and time stay.
cp -p cuda/bin/ptxas original
printf '\1' | dd of=cuda/bin/ptxas bs=1 seek=$(($(stat -c %s original) - 1)) conv=notrunc; touch -r original cuda/bin/ptxas
build main.bc helper.bc; want test "$(runs ptxas)" = 1
