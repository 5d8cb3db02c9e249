#!/usr/bin/env bash
# Rewrites the seeds from source.cu and source.c. Needs LLVM_BIN, OLD_LLVM_BIN, CUDA_PATH, OLD_CUDA_PATH and
# NEW_CUDA_PATH.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$CUDA_PATH/bin:$LLVM_BIN:$PATH
nvptx=(--target=nvptx64-nvidia-cuda -march=sm_90 --cuda-path="$CUDA_PATH" -O1 -w -fdebug-compilation-dir=.)
kernel='-DKERNEL=__attribute__((nvptx_kernel))'

nvcc -arch=sm_90 -rdc=true -ptx source.cu -o nvcc.ptx
clang "${nvptx[@]}" "$kernel" -gline-directives-only -S source.c -o clang.ptx
clang "${nvptx[@]}" "$kernel" -flto -c source.c -o llvm22.bc
"$OLD_LLVM_BIN/clang" "${nvptx[@]}" "$kernel" -flto=thin -c source.c -o llvm19.bc
clang "${nvptx[@]}" "$kernel" -flto -DMODULE_ASM -c source.c -o no-symbol-table.bc
ptxas -c -arch sm_90 nvcc.ptx -o abi8.cubin
"$OLD_CUDA_PATH/bin/nvcc" -arch=sm_80 -rdc=true -cubin source.cu -o abi7.cubin
nvcc -arch=sm_90 -dc source.cu -o zstd.nvcc
nvcc -arch=sm_90 -rdc=true -fatbin --compress-mode=speed source.cu -o lz4.fatbin
nvcc -arch=sm_90 -rdc=true -fatbin --compress-mode=none source.cu -o stored.fatbin
"$NEW_CUDA_PATH/bin/nvcc" --concat -gencode 'arch=compute_80,code=[sm_80,compute_80]' \
  -gencode 'arch=compute_90,code=[sm_90,compute_90]' -rdc=true -fatbin source.cu -o concat.fatbin
llvm-offload-binary --image=file=llvm22.bc,triple=nvptx64-nvidia-cuda,arch=sm_90,kind=openmp -o openmp.offload
echo 'int host;' | clang -x c -flto=thin -fsplit-lto-unit -Xclang -fembed-offload-object=openmp.offload -c - -o host.bc
llvm-offload-binary --image=file=abi7.cubin,triple=nvptx64-nvidia-cuda,arch=sm_80,kind=cuda -o joined.offload
cat openmp.offload >>joined.offload
python3 old-bitcode.py llvm22.bc
clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O1 -w '-DKERNEL=__attribute__((amdgpu_kernel))' -c source.c -o gfx90a.hsaco
bundle=(clang-offload-bundler -type=bc -targets=hipv4-amdgcn-amd-amdhsa--gfx90a -input=gfx90a.hsaco)
"${bundle[@]}" -output=plain.bundle
"${bundle[@]}" -compress -output=compressed.bundle
echo 'int host;' | clang -x c -c - -o host.tmp
clang-offload-bundler -type=o -targets=host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa--gfx90a \
  -input=host.tmp -input=gfx90a.hsaco -output=sections.bundle
rm host.tmp
echo 'int helper(int); kernel void entry(global int *p) { *p = helper(*p); }' | clang --target=spirv64 -x cl -O1 -c - -o opencl.spv
echo 'extern int helper(int); int variable = 1; int entry(void) { return helper(variable); }' >host.tmp
gcc -x c -fPIC -flto -c host.tmp -o slim.gcc
gcc -x c -fPIC -flto -ffat-lto-objects -c host.tmp -o fat.gcc
mkdir -p root.tmp/{etc,lib}
gcc -x c -fPIC -shared -s -Wl,-soname,libseed.so,-rpath,\$ORIGIN,-z,noseparate-code,-z,norelro,--no-as-needed host.tmp -o root.tmp/lib/libseed.so
touch root.tmp/etc/ld.so.conf
ldconfig -r root.tmp
install -m644 root.tmp/lib/libseed.so library.shared
mv root.tmp/etc/ld.so.cache loader.cache
rm -r host.tmp root.tmp
