# Runs one case: bash lib.sh CASE. The case starts in an empty directory holding testdata/common,
# and fails at the first command that does. Needs LINKER and CUDA_PATH, and what its header says.
set -Eeuo pipefail
TESTDATA=$(cd "$(dirname "$0")/../../testdata" && pwd)
PROGRAMS=$TESTDATA/../tests/programs
WORK=$(mktemp -d)
trap 'cd /; chmod -R u+w "$WORK"; rm -rf "$WORK"' EXIT
trap 'echo "failed at ${BASH_SOURCE##*/}:$LINENO: $BASH_COMMAND"' ERR
cp "$TESTDATA"/common/* "$WORK" && cd "$WORK" && mkdir tmp run
unset MAKEFLAGS CARGO_MAKEFLAGS OFFLOAD_LINK_FLAGS COMPILER_PATH
export OFFLOAD_LINK_CACHE_DIR=$WORK/cache TMPDIR=$WORK/tmp XDG_RUNTIME_DIR=$WORK/run LC_ALL=C
export PATH=$CUDA_PATH/bin:${LLVM_BIN:+$LLVM_BIN:}$PATH
export PYTHONDONTWRITEBYTECODE=1
ARCH=sm_90

wrong() { echo "WRONG: $*"; exit 1; }
# Like wrong, but ends the whole case from inside $(...) too, where exit ends only the subshell.
abandon() { echo "WRONG: $*" >&2; kill -USR1 $$; exit 1; }
trap 'exit 1' USR1
put() { mkdir -p "$(dirname "$1")" && cat >"$1"; }
script() { { echo '#!/usr/bin/env bash'; cat; } | put "$1" && chmod +x "$1"; }

# The versions under test, such as 13.0 and 22. `cuda_since 12.4` is true from that release on.
cuda_version() { "$CUDA_PATH/bin/nvlink" --version | sed -nE 's/.*release ([0-9]+\.[0-9]).*/\1/p'; }
llvm_version() { clang -dumpversion | cut -d. -f1; }
cuda_since() { [ "$(cuda_version | tr -d .)" -ge "${1/./}" ]; }
llvm_since() { [ "$(llvm_version)" -ge "$1" ]; }
# Makes another toolchain the one under test.
use_cuda() { export CUDA_PATH=$1 PATH=$1/bin:$PATH; }
use_llvm() { export LLVM_BIN=$1 PATH=$1:$PATH; }

# Each builder turns NAME.c, or NAME.cu, into NAME.<suffix>.
target_cc() {
  clang --target=nvptx64-nvidia-cuda -march=$ARCH --cuda-path="$CUDA_PATH" -O1 -Wno-unknown-cuda-version \
    '-DKERNEL=__attribute__((nvptx_kernel))' "$@"
}
amd_cc() {
  clang --target=amdgcn-amd-amdhsa -mcpu="${CPU:-gfx90a}" -nogpulib -O1 \
    '-DKERNEL=__attribute__((amdgpu_kernel, visibility("protected")))' "$@"
}
cubin() { local f; for f; do target_cc -c "$f" -o "${f%.*}.cubin"; done; }
bitcode() { local f; for f; do target_cc -flto -c "$f" -o "${f%.*}.bc"; done; }
ptx() { local f; for f; do target_cc -S "$f" -o "${f%.*}.ptx"; done; }
fat() { local f; for f; do nvcc -arch=$ARCH -Xcompiler -fPIC -dc "$f" -o "${f%.*}.o"; done; }
archive() { llvm-ar qcs "$@"; }
# A PTX module for $ARCH, with its body from standard input.
module() { { printf '.version 7.8\n.target %s\n.address_size 64\n' $ARCH; cat; } | put "$1"; }
# Source code that is large enough to be divided: busy COUNT STEPS TEMPLATE.
busy() { python3 "$TESTDATA/busy.py" "$@"; }
# Puts a stand-in driver first in LD_LIBRARY_PATH: stand_in_driver DIRECTORY [-DMACRO...].
stand_in_driver() {
  mkdir -p "$1" && gcc -shared -fPIC "${@:2}" "$TESTDATA/faulty-driver.c" -o "$1/libcuda.so.1"
  export LD_LIBRARY_PATH=$WORK/$1 DRIVER_LOG=$WORK/contexts; unset CUDA_VISIBLE_DEVICES
}
# Writes ./static, which has these of LLVM's programs and seems to have no shared library.
static_llvm() { local tool; for tool; do script "static/bin/$tool" <<<"exec ${LLVM_BIN:?}/$tool \"\$@\""; done; }
# Makes PoCL the only OpenCL.
use_pocl() {
  mkdir opencl && ln -s "$POCL_PATH/lib/libOpenCL.so.1" opencl/
  export LD_LIBRARY_PATH=$WORK/opencl OCL_ICD_VENDORS=$POCL_PATH/etc/OpenCL/vendors POCL_CACHE_DIR=$WORK/pocl
}
# Writes ./setup, and links in $CUDA_LIB what a host link needs.
set_up() { "$LINKER" setup "${SETUP:=$WORK/setup}" --arch $ARCH >/dev/null && CUDA_LIB=$SETUP/cuda/lib64; }

# These set RC, and keep all that was printed in ./log.
attempt() { RC=0; "$@" >log 2>&1 || RC=$?; echo "+ ${*:1:30} => $RC"; head -n 30 log | cut -c1-400; }
invoke() { attempt "$LINKER" "$@"; }
link() { rm -f out; invoke -arch $ARCH -o out "$@"; }

symbols() { readelf -sW "${1:-out}" 2>/dev/null | awk '$1 ~ /^[0-9]+:$/ && NF > 7 && $(NF-1) != "UND" { print $NF }'; }
defines() { symbols | grep -xF -- "$1" >/dev/null; }
# Function bodies carry a 32-bit constant, so the image shows which body was chosen.
has_mark() { od -An -v -tx1 out | tr -d '\n' | grep " ${1:6:2} ${1:4:2} ${1:2:2} ${1:0:2}" >/dev/null; }
# The 32-bit word that variable $1 starts with. The image may hold the losers' values too.
value_of() {
  local address section start offset
  read -r address section < <(readelf -sW out | awk -v name="$1" '$NF == name { print $2, $(NF-1) }')
  read -r start offset < <(readelf -SW out 2>/dev/null | sed 's/\[ */[/' |
    awk -v section="[$section]" '$1 == section { print $4, $5 }')
  od -An -tx4 -N4 -j $((0x$offset + 0x$address - 0x$start)) out | tr -d ' '
}
# How often a step ran, after a link with --time.
runs() {
  case $1 in
    LLVM | 'LLVM summary' | 'LLVM codegen' | 'LTO-IR summary' | llvm-lto2 | llvm-link) ;;
    ptxas | nvlink | fatbinary | ld.lld | spirv-link | spirv-val | 'the C compiler' | 'host linker') ;;
    *) abandon "no step is called '$1'" ;;
  esac
  grep -qE '^step +runs' log || abandon "the last command printed no table of steps"
  awk -v step="$1" '
    { name = substr($0, 1, 18); sub(/ +$/, "", name) }
    name == step { count = $(NF-2) }
    END { print count + 0 }' log
}

not() { ! "$@"; }
want() { "$@" || wrong "expected: $*"; }
want_success() { [ "$RC" = 0 ] || wrong "exit $RC"; }
want_ok() { want_success; [ -s out ] || wrong "exit 0 but no output file"; }
want_silence() { want_success; [ ! -s log ] || wrong "something was printed"; }
want_failure() { [ "$RC" = 1 ] || wrong "exit $RC although ${*:-it must fail}"; }
want_defined() { local s; for s; do defines "$s" || wrong "'$s' is not in the image"; done; }
want_absent() { local s; for s; do ! defines "$s" || wrong "unneeded '$s' is in the image"; done; }
want_mark() { has_mark "$1" || wrong "the image lacks ${2:-mark $1}"; }
want_no_mark() { ! has_mark "$1" || wrong "the image holds ${2:-mark $1}"; }
want_named() { local s; for s; do grep -qF -- "$s" log || wrong "the output never says '$s'"; done; }
want_unnamed() { local s; for s; do ! grep -qF -- "$s" log || wrong "the output says '$s'"; done; }
want_no_temporaries() { [ -z "$(find tmp . -mindepth 1 -maxdepth 1 \( -path 'tmp/*' -o -name '.offload-link-*' \))" ] || wrong "temporary files are left"; }
# Waits up to ten seconds for a command to succeed.
eventually() { local _; for _ in $(seq 200); do "$@" && return; sleep 0.05; done; wrong "never true: $*"; }
is_gone() { [ ! -e "/proc/$1" ] || grep -q '^State:.*Z' "/proc/$1/status" 2>/dev/null; }

# shellcheck disable=SC1090
. "$1"
