# Writes the files beside this one: what release 0.1.0 (commit 4808978) stored on its users' disks.
# LINKER=that-release bash tests/cases/lib.sh "$PWD/testdata/release-0.1.0/generate.sh"
# shellcheck shell=bash
here=$TESTDATA/release-0.1.0
pack() { tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -cf - "${@:2}" | gzip -9n >"$here/$1.tar.gz"; }

# Paths become the names of their variables. nvcc.profile is NVIDIA's, less its last line.
set_up; sed -i '$!d' setup/cuda/bin/nvcc.profile
general="s|$LINKER|@LINKER@|;s|$CUDA_PATH|@CUDA_PATH@|;s|$LLVM_BIN|@LLVM_BIN@|;s|$WORK|@WORK@|"
find setup -type f -exec sed -i "$general" {} +
pack setup --transform="$general" setup

bitcode main.c; ptx main.c helper.c spare.c; cubin helper.c; fat main.cu helper.cu
mkdir lib; llvm-ar qcT lib/libthin.a helper.cubin; archive lib/libhost.a helper.o
amd_cc -flto -c main.c -o main-amd.bc; amd_cc -c helper.c -o helper-amd.o
echo '-Llib -lthin --whole-archive spare.ptx' >rest
"$LINKER" main.bc @rest -O1 -o out --reproduce=clang.tar
"$LINKER" -m64 --arch=sm_90 -cpu-arch=X86_64 --register-link-binaries=list.c main.o -Llib -lhost -o out --reproduce=nvcc.tar
"$LINKER" --offload-arch=sm_90,sm_100 main.ptx helper.ptx -o out --reproduce=several.tar
"$LINKER" -shared -plugin-opt=mcpu=gfx90a main-amd.bc helper-amd.o -o out --reproduce=amdgpu.tar
pack reproducers clang.tar nvcc.tar several.tar amdgpu.tar

rm -r cache; module kernel.ptx <<<'.visible .entry entry() { ret; }'; "$LINKER" kernel.ptx -o out
pack cache cache kernel.ptx
