#!/usr/bin/env bash
# Builds the large link jobs: CUB's algorithms, Thrust, NVSHMEM's device library, generated programs
# of many calls and of many kernels, 20 programs that share a library, and an archive of 20,000 cubins.
#
#   LLVM_BIN=... CUDA_PATH=... build-large.sh OUT
#
# Writes OUT/manifest.tsv in the format of build-libc.sh. No GPU is needed.
set -euo pipefail
: "${LLVM_BIN:?}" "${CUDA_PATH:?}"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: build-large.sh OUT}" && cd "$1"
export PATH=$LLVM_BIN:$CUDA_PATH/bin:$PATH
job() { printf '%s\t%s\t-arch sm_90 %s\n' "$1" "$2" "${*:3}" >>manifest.tsv; }
rm -f manifest.tsv

# CUB: ten translation units, 128 kernels. CUB hides its kernels and the stock wrapper then
# drops them all, so they are made visible to give both linkers the same work.
include=$CUDA_PATH/include
[ -d "$include/cccl" ] || include=$CUDA_PATH/targets/x86_64-linux/include
cuda() { # output source flag...
  [ -e "$1" ] || clang++ -w -x cuda "$(cd "$here" && realpath "$2")" -std=c++17 -O3 -DCCCL_DETAIL_KERNEL_ATTRIBUTES=__global__ \
    --cuda-path="$CUDA_PATH" -I"$include"{,/cccl} --offload-arch=sm_90 --offload-device-only -fgpu-rdc -flto \
    -emit-llvm "${@:3}" -c -o "$1"
}
cub() { cuda "$1" cub.cu -DKEY_TYPE="$2" -DORDER="$3" "${@:4}"; }
nvptx() { clang --target=nvptx64-nvidia-cuda -march=sm_90 --cuda-path="$CUDA_PATH" -O2 -flto -c "$@"; }
keys=(float double {u,}int{8,16,32,64}_t)
for key in "${keys[@]}"; do
  cub "$key.bc" "$key" '<'
  [ -e "$key.ptx" ] || llc -O3 -mcpu=sm_90 -mattr=+ptx88 "$key.bc" -o "$key.ptx"
done
cub float-edited.bc float '>'
lto='--plugin-opt=-mattr=+ptx88 --plugin-opt=O3'
job cub nvptx-lto "${keys[@]/%/.bc}" "$lto"
job cub-edited nvptx-lto float-edited.bc "$(printf '%s.bc ' "${keys[@]:1}")$lto"
job cub nvptx-ptx "${keys[@]/%/.ptx}"

# The same, made one connected program: every unit's comparisons call one runtime.
for key in "${keys[@]}"; do cub "$key-connected.bc" "$key" '<' -DCALL_RUNTIME; done
cuda runtime.bc runtime.cu
job cub-connected nvptx-lto "${keys[@]/%/-connected.bc}" runtime.bc "$lto"
cub float-connected-edited.bc float '>' -DCALL_RUNTIME
job cub-connected-edited nvptx-lto float-connected-edited.bc "$(printf '%s-connected.bc ' "${keys[@]:1}")runtime.bc" "$lto"

# Ten times CUB: each unit again under nine other names.
for key in "${keys[@]}"; do
  for copy in 1 2 3 4 5 6 7 8 9; do
    [ -e "$key-$copy.bc" ] || llvm-dis "$key.bc" -o - | sed "s/_ZN3cub/_ZN3cu$copy/g" | llvm-as -o "$key-$copy.bc"
  done
done
job cub-tenfold nvptx-lto "${keys[@]/%/.bc}" ./*_t-[1-9].bc ./{float,double}-[1-9].bc "$lto"

# Thrust, and CUB with line tables and with full debug information.
for key in float int64_t; do
  cuda "thrust-$key.bc" thrust.cu -DKEY_TYPE="$key"
  cub "$key-lines.bc" "$key" '<' -gline-tables-only
  cub "$key-debug.bc" "$key" '<' -g --cuda-noopt-device-debug
done
job thrust nvptx-lto thrust-{float,int64_t}.bc "$lto"
job cub-lines nvptx-lto {float,int64_t}-lines.bc "$lto"
job cub-debug nvptx-lto -g {float,int64_t}-debug.bc "$lto"

# 200 functions that are not inlined, under kernels with and without launch bounds.
python3 "$here/generate.py" calls >calls.cu
cuda calls.bc "$PWD/calls.cu"
job calls nvptx-lto calls.bc "$lto"

# 20 programs, each with a kernel or two of its own and all 100 of one library's.
if [ ! -e library/libsolver.a ]; then
  python3 "$here/library.py" library
  for source in library/*.c; do nvptx -O3 -fno-math-errno "$source" -o "${source%.c}.o"; done
  llvm-ar rcsD library/libsolver.a library/{common,part?}.o
fi
for n in {1..20}; do
  job "library$n" nvptx-lto "library/program$n.o" --whole-archive library/libsolver.a --no-whole-archive "$lto"
done

# The same in HIP, as clang's older driver links it.
if [ ! -e hip-library/libsolver.a ]; then
  python3 "$here/library.py" hip-library
  for source in hip-library/*.c; do
    clang -x hip --offload-arch=gfx90a --offload-device-only --no-gpu-bundle-output -fgpu-rdc -nogpuinc -nogpulib -O3 \
      -c "$source" -o "${source%.c}.o"
  done
  llvm-ar rcsD hip-library/libsolver.a hip-library/{common,part?}.o
fi
hip=(-m elf64_amdgpu --no-undefined -shared -plugin-opt={-amdgpu-internalize-symbols,mcpu=gfx90a,O3} --lto-CGO3 --lto-partitions=8)
for n in {1..20}; do
  printf 'library%s\tamdgcn-bc\t%s\n' "$n" "${hip[*]} --whole-archive hip-library/program$n.o hip-library/libsolver.a" >>manifest.tsv
done

# 256 kernels for AMDGPU, as clang links them.
python3 "$here/generate.py" kernels >kernels.c
[ -e kernels.o ] || clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O3 -flto -c kernels.c -o kernels.o
printf 'kernels\tamdgcn-bc\t--no-undefined -shared -plugin-opt=mcpu=gfx90a -plugin-opt=O3 --lto-CGO3 kernels.o\n' >>manifest.tsv

# NVSHMEM: one kernel that needs four of the 2,208 functions in a 31 MB bitcode library.
if [ ! -e nvshmem-include ]; then
  python3 -m pip download -q --no-deps -d wheel nvidia-nvshmem-cu13==3.4.5
  python3 -m zipfile -e wheel/*.whl wheel/x
  mv wheel/x/nvidia/nvshmem/lib/libnvshmem_device.{a,bc} .
  mv wheel/x/nvidia/nvshmem/include nvshmem-include && rm -r wheel
fi
cat >ring.c <<'EOF'
int nvshmem_my_pe(void), nvshmem_n_pes(void);
void nvshmem_int_p(int *, int, int), nvshmem_quiet(void);
__attribute__((nvptx_kernel)) void ring(int *to) {
  int me = nvshmem_my_pe();
  nvshmem_int_p(to, me, (me + 1) % nvshmem_n_pes());
  nvshmem_quiet();
}
EOF
nvptx ring.c -o ring.o
job nvshmem nvptx-lto ring.o libnvshmem_device.bc --plugin-opt=-mattr=+ptx88

# Archives of 2,000 and 20,000 cubins, of which a chain of 100 is needed.
[ -e libmany20000.a ] || python3 - <<'EOF'
import os, shutil, subprocess

def assemble(name, text):
    with open("t.ptx", "w") as f:
        f.write(".version 8.8\n.target sm_90\n.address_size 64\n" + text)
    subprocess.run(["ptxas", "-c", "-arch", "sm_90", "t.ptx", "-o", name], check=True)
    os.remove("t.ptx")
    with open(name, "rb") as f:
        return f.read()

os.makedirs("members", exist_ok=True)
last = assemble("members/t", ".visible .func f000000() { ret; }")
link = assemble("members/t", ".extern .func fBBBBBB();\n.visible .func fAAAAAA() { call fBBBBBB, (); ret; }")
assemble("many.o", ".extern .func f001980();\n.visible .entry k() { call f001980, (); ret; }")
for i in range(20000):
    with open(f"members/{i}.o", "wb") as f:
        f.write(link.replace(b"AAAAAA", b"%06d" % i).replace(b"BBBBBB", b"%06d" % max(i - 20, 0)) if i else last)
for n in (2000, 20000):
    subprocess.run(["llvm-ar", "qcsD", f"libmany{n}.a", *(f"members/{i}.o" for i in range(n))], check=True)
shutil.rmtree("members")
EOF
for n in 2000 20000; do job "many$n" nvptx-cubin many.o "libmany$n.a"; done
