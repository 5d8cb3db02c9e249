# From 13.1 on, nvlink passes over an sm_90a build in a link for sm_90. Any other that fits goes first.
# shellcheck shell=bash
# needs: new-cuda
export CUDA_PATH=$NEW_CUDA_PATH PATH=$NEW_CUDA_PATH/bin:$PATH
put data.cu <<<'__device__ int table = 5; int get() { int x; cudaMemcpyFromSymbol(&x, table, 4); return x; }'
specific=(-gencode 'arch=compute_90a,code=sm_90a')
for plain in arch=compute_90,code=sm_90 arch=compute_80,code=compute_80; do
  nvcc -gencode $plain "${specific[@]}" -dc data.cu
  for arch in sm_90 sm_90a; do ARCH=$arch link data.o; want_silence; want_defined table; done
done
nvcc "${specific[@]}" -dc data.cu
ARCH=sm_90 link data.o
if [ "$RC" = 0 ]; then want_defined table; else want_failure; want_named data.o; fi
