# nvcc's --concat compresses several builds as one entry. The one that suits the target is linked.
# shellcheck shell=bash
# needs: new-cuda
export CUDA_PATH=$NEW_CUDA_PATH PATH=$NEW_CUDA_PATH/bin:$PATH
put entry.cu <<'END'
extern "C" __global__ void entry(int *p) {
#if __CUDA_ARCH__ == 800
  *p = 0x5a17c0d1;
#else
  *p = 0x6b28d1e2;
#endif
}
void launch() { entry<<<1, 1>>>(0); }
END
for options in "--compress-mode=size" "--compress-mode=speed -lineinfo" -G; do
  # shellcheck disable=SC2086
  nvcc --concat $options -gencode 'arch=compute_80,code=[sm_80,compute_80]' \
    -gencode 'arch=compute_90,code=[sm_90,compute_90]' -dc entry.cu
  ARCH=sm_80 link entry.o; want_silence; want_defined entry; want_mark 5a17c0d1
  for arch in sm_90 sm_100; do ARCH=$arch link entry.o; want_silence; want_defined entry; want_mark 6b28d1e2; done
done
