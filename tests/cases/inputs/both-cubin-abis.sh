# Cubins from CUDA 12.9 link with those from 13, and under 12.9 itself.
# needs: old-cuda cuda>=13.0
"$OLD_CUDA_PATH/bin/nvcc" -arch=sm_90 -rdc=true -cubin helper.cu -o old.o; ar rc libold.a old.o
nvcc -arch=sm_90 -rdc=true -cubin main.cu -o new.o
invoke new.o libold.a -o out; want_ok; want_mark 5a17c0d1
"$OLD_CUDA_PATH/bin/nvcc" -arch=sm_90 -dc main.cu -o lz4.o
link --cuda-path="$OLD_CUDA_PATH" lz4.o libold.a; want_ok; want_mark 5a17c0d1
