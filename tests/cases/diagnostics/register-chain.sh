# A register limit is traced through the calls to the object to rebuild.
put top.cu <<<'__device__ int middle(int); __global__ void __maxnreg__(32) top(int *p) { *p = middle(*p); }'
put middle.cu <<<'__device__ int hungry(int); __device__ int middle(int x) { return hungry(x) + 1; }'
put hungry.cu <<'EOF'
__device__ int hungry(int x) {
  volatile int *p = (int *)(long)x;
  int v[64];
#pragma unroll
  for (int i = 0; i < 64; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 64; i++) p[i] = v[63 - i];
  return 0;
}
EOF
fat top.cu middle.cu hungry.cu; ar rc libh.a middle.o hungry.o
link top.o libh.a; want_failure
want_named "top(int*) -> middle(int) -> hungry(int)" "rebuild libh.a(hungry.o) with -maxrregcount=32"
