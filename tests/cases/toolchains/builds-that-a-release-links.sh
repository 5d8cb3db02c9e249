# Releases differ on which older builds they link for a target, so the link's own toolkit decides.
# needs: old-cuda new-cuda
module main.ptx <<<'.visible .entry entry() { ret; }'; sed -i 's/sm_90/sm_80/' main.ptx
for toolkit in "$OLD_CUDA_PATH" "$NEW_CUDA_PATH"; do
  use_cuda "$toolkit"; ptxas -c -arch sm_80 main.ptx -o main.cubin
  for ARCH in sm_86 sm_87; do
    link main.cubin
    if nvlink -arch $ARCH main.cubin -o peer; then want_ok; else want_failure; want_named "has no code for $ARCH"; fi
  done
done
