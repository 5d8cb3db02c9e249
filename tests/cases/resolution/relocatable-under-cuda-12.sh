# Under CUDA 12 nvlink takes -r and still writes a finished image, without the functions that no
# kernel calls. Our result is relocatable, or the link fails and says why.
# needs: old-cuda
"$OLD_CUDA_PATH/bin/nvcc" -arch=$ARCH -rdc=true -cubin main.cu helper.cu
link --cuda-path="$OLD_CUDA_PATH" main.cubin helper.cubin; want_ok
link --cuda-path="$OLD_CUDA_PATH" -r helper.cubin
if [ "$RC" = 0 ]; then
  want_defined helper; mv out partial
  link --cuda-path="$OLD_CUDA_PATH" main.cubin partial; want_ok; want_mark 5a17c0d1
else
  want_failure; want grep -E -- '-r\b|relocatable' log; want test ! -e out
fi
