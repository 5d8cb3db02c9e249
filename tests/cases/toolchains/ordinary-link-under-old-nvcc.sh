# nvcc runs nvlink in every link, also of objects built without -rdc. Before 12.3, nvlink refuses an empty file.
# needs: oldest-cuda
use_cuda "$OLDEST_CUDA_PATH"
put plain.cu <<<'__global__ void step() {} int main() { step<<<1, 1>>>(); }'
nvcc -arch=$ARCH -c plain.cu; set_up
attempt "$SETUP/cuda/bin/nvcc" -arch=$ARCH plain.o -o out; want_ok
