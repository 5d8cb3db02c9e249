# A kernel that the host registers and launches must be in the image.
put launch.cu <<'EOF'
template <int N> __global__ void tuned(int *p) { *p = N; }
static __global__ void local(int *p) { *p = 1; }
__global__ void other(int *p) { *p = 2; }
void launch(int *p) { tuned<4><<<1, 1>>>(p); local<<<1, 1>>>(p); other<<<1, 1>>>(p); }
EOF
script lossy/nvlink <<<"exec $CUDA_PATH/bin/nvlink --kernels-used=other \"\$@\""
for level in -O0 -O2; do
  nvcc -arch=$ARCH $level -dc launch.cu
  link launch.o; want_silence
  link --kernels-used=other launch.o; want_silence
  link --nvlink-path=lossy launch.o; want_failure; want_named "tuned<4>" local launch.o
done
