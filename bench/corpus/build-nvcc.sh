#!/usr/bin/env bash
# Builds the links that nvcc hands to nvlink: few objects and many, small and large, loose and archived.
#
#   CUDA_PATH=... build-nvcc.sh CORPUS
#
# Writes CORPUS/nvcc/manifest.tsv in the format of build-libc.sh, after build-large.sh. No GPU is needed.
set -euo pipefail
: "${CUDA_PATH:?}"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: build-nvcc.sh CORPUS}/nvcc" && cd "$1/nvcc"
export PATH=$CUDA_PATH/bin:$PATH
job() { printf '%s\tnvcc\t%s\n' "$1" "${*:2}" >>manifest.tsv; }
archive() { rm -f "$1" && ar qcD "$@"; }
rm -f manifest.tsv

compile() { # output source flag...
  [ ! -e "$1" ] || return 0
  while [ "$(jobs -pr | wc -l)" -ge "$(nproc)" ]; do wait -n; done
  nvcc -w -std=c++17 -dc "${@:2}" -o "$1" &
}
# nvcc names a module after its source file, so each needs its own.
instance() { # output source key flag...
  printf '#define KEY_TYPE %s\n#define ORDER <\n#include "%s"\n' "$3" "$here/$2" >"${1%.o}.cu"
  compile "$1" "${1%.o}.cu" "${@:4}"
}
several=(-gencode arch=compute_80,code=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]')
for part in app base left right; do compile $part.o "$here/../../testdata/diamond/$part.cu" -arch=sm_90; done
for key in float double int32_t int64_t; do instance cub-$key.o cub.cu $key "${several[@]}"; done
for key in float int64_t; do
  instance thrust-$key.o thrust.cu $key -arch=sm_90 -g
  instance debug-$key.o cub.cu $key -arch=sm_90 -G
  instance ptx-$key.o cub.cu $key -arch=compute_90
done
for number in $(seq -w 0 99); do
  python3 "$here/generate.py" module "$number" >"module$number.cu"
  compile "module$number.o" "module$number.cu" "${several[@]}"
done
echo '__global__ void kAAAA(int *p) { *p = 1; } void hAAAA(int *p) { kAAAA<<<1, 1>>>(p); }' >AAAA.cu
compile AAAA.o AAAA.cu -arch=sm_90 --no-compress
echo '__global__ void child(int *p) { *p = 1; } __global__ void parent(int *p) { child<<<1, 1>>>(p); }
void start(int *p) { parent<<<1, 1>>>(p); }' >nested.cu
compile nested.o nested.cu -arch=sm_90
echo '#include <nvshmem.h>
__global__ void ring(int *to) { nvshmem_int_p(to, 1, (nvshmem_my_pe() + 1) % nvshmem_n_pes()); nvshmem_quiet(); }
void start(int *to) { ring<<<1, 1>>>(to); }' >ring.cu
compile ring.o ring.cu -arch=sm_90 -I../large/nvshmem-include
while [ -n "$(jobs -p)" ]; do wait -n; done
echo 'int hAAAA(int x) { return x + 1; }' | gcc -g -x c -c - -o plain.o

# Thousands of objects, by renaming the symbols of one.
python3 - <<'PY'
from pathlib import Path
for prefix, template, count in ("k", "AAAA.o", 2000), ("h", "plain.o", 500):
    code = Path(template).read_bytes()
    for number in range(count):
        Path(f"{prefix}{number:04}.o").write_bytes(code.replace(b"AAAA", b"%04d" % number))
PY
archive libparts.a base.o left.o right.o
archive libcub.a cub-*.o
archive libmodules.a module*.o
archive lib100.a k00??.o
archive lib500.a k0[0-4]??.o
archive lib2000.a k????.o

job "One object" AAAA.o
job "Four objects" app.o libparts.a
job "Four objects and 500 host objects" app.o libparts.a h????.o
job "Dynamic parallelism" nested.o
job "NVSHMEM" ring.o ../large/libnvshmem_device.a
job "100 modules that call each other" module*.o
job "100 modules in an archive" libmodules.a
job "100 tiny objects in an archive" lib100.a
job "500 tiny objects" k0[0-4]??.o
job "500 tiny objects in an archive" lib500.a
job "2,000 tiny objects in an archive" lib2000.a
job "CUB, four objects" cub-*.o
job "CUB in an archive" libcub.a
job "Thrust, host debug information" thrust-*.o
job "CUB, -G" -g debug-*.o
job "CUB, PTX only" ptx-*.o
