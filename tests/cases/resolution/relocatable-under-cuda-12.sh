# Under CUDA 12 nvlink takes -r and still writes a finished image, without the functions that no
# kernel calls. Our result is relocatable, or the link fails and says why.
# needs: llvm old-cuda
CUDA_PATH=$OLD_CUDA_PATH PATH=$OLD_CUDA_PATH/bin:$PATH cubin main.c helper.c
link --cuda-path="$OLD_CUDA_PATH" main.cubin helper.cubin; want_ok
link --cuda-path="$OLD_CUDA_PATH" -r helper.cubin
if [ "$RC" = 0 ]; then
  want_defined helper; mv out partial
  link --cuda-path="$OLD_CUDA_PATH" main.cubin partial; want_ok; want_mark 5a17c0d1
else
  want_failure; want grep -E -- '-r\b|relocatable' log; want test ! -e out
fi
