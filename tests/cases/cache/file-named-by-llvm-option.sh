# An LLVM option may name a file. After an edit to that file the cache does not give the old image.
# needs: llvm
put main.c <<<'int helper(int); KERNEL void entry(int *p) { p[0] = helper(p[0]); p[1] = helper(p[1]); }'
put helper.c <<<'int helper(int x) { for (int i = 0; i < 5; i++) x = (x ^ x >> 3) * 77 + i; return x; }'
bitcode main.c helper.c
line=(-mllvm=@tuning.rsp main.bc helper.bc)
put tuning.rsp <<<-inline-threshold=1000
link "${line[@]}"; want_ok; mv out before
put tuning.rsp <<<-inline-threshold=-1000
link "${line[@]}" --no-cache; want_ok; want not cmp -s out before; mv out uncached
link "${line[@]}"; want_ok; want cmp out uncached
