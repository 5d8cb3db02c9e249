# inspect describes inputs and images for people and programs; doctor names the tools and what is missing.
# needs: llvm
put tile.cu <<<'__constant__ int table[10]; __global__ void tiled(int *p) { __shared__ int t[64]; volatile int v[50]; v[*p] = t[*p] = table[*p]; __syncthreads(); *p = t[1] + v[p[1]]; }'
nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -dc tile.cu; bitcode spare.c; amd_cc -c kernels.c
archive lib.a tile.o spare.bc kernels.o main.c
invoke inspect lib.a; want_named "targets: gfx90a, sm_80, sm_90" "lib.a(tile.o): host object" "tiled(int*)" spare k7 "lib.a(main.c): no object"
link tile.o; "$LINKER" inspect --json out >report
python3 - "$(cuobjdump -res-usage out | tail -n 2)" <<'EOF'
import json, sys
code = json.load(open("report"))["members"][0]["code"][0]
kernel, = code["kernels"]
expected = "REG:{registers} STACK:{stack_bytes} SHARED:{shared_bytes} LOCAL:0 CONSTANT[0]:{constant_bytes}".format(**kernel)
assert expected in sys.argv[1] and code["constant_bytes"] == 40 and code["largest_functions"][0]["name"] == "tiled(int*)", code
EOF
invoke inspect main.c; want_failure; want_named main.c
invoke doctor; want_success; want_named "CUDA $(cuda_version)" sm_90 "LLVM $(llvm_version)" GPU "$WORK/cache"
invoke doctor --llvm-path=/nowhere; want_named "missing, and needed for bitcode"
