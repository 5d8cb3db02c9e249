#!/usr/bin/env bash
# Builds the links of nvcc's device LTO: CUB's algorithms as one connected program, and small ones.
#
#   CUDA_PATH=... build-dlto.sh OUT
#
# Writes OUT/manifest.tsv in the format of build-libc.sh. No GPU is needed.
set -euo pipefail
: "${CUDA_PATH:?}"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: build-dlto.sh OUT}" && cd "$1"
job() { printf '%s\tnvcc-dlto\t--arch=sm_90 -dlto %s\n' "$1" "${*:2}" >>manifest.new; }
compile() { # output source flag...
  [ ! -e "$1" ] || return 0
  while [ "$(jobs -pr | wc -l)" -ge "$(nproc)" ]; do wait -n; done
  "$CUDA_PATH/bin/nvcc" -w -std=c++17 -arch=sm_90 -dlto -dc "$here/$2" "${@:3}" -o "$1" &
}

keys=(float double {u,}int{8,16,32,64}_t)
for key in "${keys[@]}"; do compile "$key.o" cub.cu -DKEY_TYPE="$key" '-DORDER=<' -DCALL_RUNTIME; done
compile float-edited.o cub.cu -DKEY_TYPE=float '-DORDER=>' -DCALL_RUNTIME
for name in runtime sort; do compile $name.o $name.cu; done
for part in app base left right; do compile $part.o ../../testdata/diamond/$part.cu; done
while [ -n "$(jobs -p)" ]; do wait -n; done

rm -f manifest.new
others=("${keys[@]:1}" runtime)
job four-objects app.o base.o left.o right.o
job cub-one-file float.o runtime.o
job cub-connected float.o "${others[@]/%/.o}"
job cub-connected-edited float-edited.o "${others[@]/%/.o}"
mv manifest.new manifest.tsv
