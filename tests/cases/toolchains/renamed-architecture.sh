# CUDA 13 renamed sm_101 to sm_110, and its tools take code under the old name.
# needs: old-cuda new-cuda
use_cuda "$NEW_CUDA_PATH"
for name in 101 101a 101f; do
  printf '.version 8.8\n.target sm_%s\n.address_size 64\n.visible .entry entry() { ret; }\n' $name >$name.ptx
done
"$OLD_CUDA_PATH/bin/ptxas" -c -arch sm_101 101.ptx -o 101.cubin
for pair in sm_110:101.cubin sm_110a:101a.ptx sm_110:101f.ptx; do
  ARCH=${pair%:*} link "${pair#*:}"; want_ok; want_defined entry
done
