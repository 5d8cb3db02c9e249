# A library says +ptx90 because of the toolkit that it was built beside, and needs none of it.
# needs: llvm llvm>=22 old-cuda
put entry.c <<<'int helper(int); KERNEL void entry(int *p) { *p = helper(*p); }'
target_cc -flto --cuda-feature=+ptx90 -c helper.c -o helper.bc
use_cuda "$OLD_CUDA_PATH"; bitcode entry.c
for asked in "" --plugin-opt=-mattr=+ptx88; do link $asked entry.bc helper.bc; want_ok; want_mark 5a17c0d1; done
