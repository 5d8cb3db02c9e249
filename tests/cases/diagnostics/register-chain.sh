# A register limit is traced through the calls to the object to rebuild.
put top.cu <<<'__device__ int middle(int); __global__ void __launch_bounds__(1024, 2) top(int *p) { *p = middle(*p); }'
put middle.cu <<<'__device__ int hungry(int); __device__ int middle(int x) { return hungry(x) + 1; }'
sed 's/^int helper/__device__ int hungry/' "$TESTDATA/hungry.c" >hungry.cu
fat top.cu middle.cu hungry.cu; ar rc libh.a middle.o hungry.o
link top.o libh.a; want_failure
want_named "top(int*) -> middle(int) -> hungry(int)" "rebuild libh.a(hungry.o) with -maxrregcount=32"
