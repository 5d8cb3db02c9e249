#!/usr/bin/env bash
# Builds miniQMC with OpenMP offload and records its device link, before and after an edit to one kernel.
# It has 42 files, of which five have the 57 kernels.
#
#   LLVM_BIN=... CUDA_PATH=... build-real.sh CORPUS/real      (after build-libc.sh CORPUS/libc)
#
# Needs git, CMake, Ninja and LAPACK, and no GPU. Writes manifest.tsv in the format of build-libc.sh.
# Where GitHub is out of reach, GIT_MIRROR may hold QMCPACK+miniqmc/repo, a git directory.
set -euo pipefail
: "${LLVM_BIN:?}" "${CUDA_PATH:?}" "${JOBS:=$(nproc)}"
out=$(realpath -m "${1:?usage: build-real.sh CORPUS/real}")
work=$out/build runtime=$out/../libc/nvptx-bc
commit=a2db4d6a85eba4f6f564dffa23998653a2e3a0cb
export PATH=$LLVM_BIN:$PATH
rm -rf "$out"/{manifest.tsv,miniqmc,miniqmc-edited} "$work/miniqmc"
mkdir -p "$work"/{miniqmc,record}

show_log() { tail -n 30 "$work/last.log" >&2 && exit 1; }

# Stands in for the device linker: keeps its inputs and its line, and stops the build.
cat >"$work/record/clang-nvlink-wrapper" <<'SHIM'
#!/usr/bin/env bash
number=0 words=()
mkdir -p "$RECORD_IN/$RECORD_AS"
while (($#)); do
  case $1 in
    -o | -plugin) shift ;;
    --cuda-path=* | -L*) ;;
    *) if [ -f "$1" ]; then
         name=$RECORD_AS/$((number++))-$(basename "$1" | sed 's/-nvptx64.*//').o
         cp "$1" "$RECORD_IN/$name" && words+=("$name")
       else words+=("$1"); fi ;;
  esac
  shift
done
echo "${words[*]}" >"$RECORD_IN/$RECORD_AS/line"
exit 1
SHIM
chmod +x "$work/record/clang-nvlink-wrapper"

record() { # job
  RECORD_IN=$out RECORD_AS=$1 COMPILER_PATH=$work/record ninja -j"$JOBS" -C build miniqmc >"$work/last.log" 2>&1 || true
  [ -e "$out/$1/line" ] || show_log
}

repository=${GIT_MIRROR:-$work/git}/QMCPACK+miniqmc/repo
if [ ! -d "$repository" ]; then
  repository=$work/git/QMCPACK+miniqmc/repo
  [ -d "$repository" ] || git clone -q --bare https://github.com/QMCPACK/miniqmc "$repository"
fi
git --git-dir="$repository" archive "$commit" | tar -x -C "$work/miniqmc"
install -D -m644 "$runtime/libompdevice.a" "$out/runtime/libompdevice.a"

cd "$work/miniqmc"
sed -i 's/-march=native/-march=x86-64-v3/' CMake/*.cmake
cmake -G Ninja -B build -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=Release -DENABLE_OFFLOAD=ON -DQMC_GPU_ARCHS=sm_90 \
  -DCMAKE_CXX_FLAGS="--cuda-path=$CUDA_PATH --libomptarget-nvptx-bc-path=$runtime -foffload-lto -w -include cstdint" \
  -DCMAKE_EXE_LINKER_FLAGS="-Xoffload-linker -L$runtime" >"$work/last.log" 2>&1 || show_log
# The build makes this header only in a git checkout.
touch build/src/git-rev.h
record miniqmc

# The edit adds a line, so the later kernels are renamed. It is made in place, since their names also hold the inode.
file=src/QMCWaveFunctions/einspline_spo_omp.cpp
text=$(sed '171s/.*/      const int offset = ChunkSizePerTeam * team_id;\n      const int first = offset < 0 ? 0 : offset;/' "$file")
echo "$text" >"$file"
record miniqmc-edited

for job in miniqmc miniqmc-edited; do
  printf '%s\tnvptx-lto\t%s -Lruntime\n' "$job" "$(<"$out/$job/line")"
done >"$out/manifest.tsv"
