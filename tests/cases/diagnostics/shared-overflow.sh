# Too much shared memory lists the variables that the kernel reaches, with their objects.
put a.cu <<<'__device__ int second(int); __global__ void k(int *p) { __shared__ int first_tile[7000]; first_tile[*p] = 1; __syncthreads(); *p = first_tile[p[1]] + second(*p); }'
put b.cu <<<'__shared__ int second_tile[8000], unreached[9]; __device__ int second(int i) { second_tile[i] = i; __syncthreads(); return second_tile[i + 1]; }'
fat a.cu b.cu
link a.o b.o
# nvlink 12.4 leaves this limit to the driver.
if [ "$(cuda_version)" = 12.4 ]; then want_ok; exit; fi
want_failure
want_named "kernel k(int*) uses too much shared memory: 60000 bytes" "32000 bytes  second_tile in b.o" "first_tile in a.o"; want_unnamed unreached
