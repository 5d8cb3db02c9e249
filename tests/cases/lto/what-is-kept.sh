# Visible variables, -u symbols and what a cubin or the host names stay. Other functions are never compiled.
# needs: llvm
put library.c <<'EOF'
int visible = 1;
__attribute__((visibility("hidden"))) int unseen = 2, host_reads = 3;
int helper(int x) { return x ^ 0x5a17c0d1; }
int asked_for(int x) { return x; }
void never_compiled(void) { __asm__ volatile("no such instruction;"); }
void only_dead_code_calls(void) { __asm__ volatile("no such instruction;"); }
EOF
put dead.c <<<'void only_dead_code_calls(void); void dead(void) { only_dead_code_calls(); }'
put host.cu <<<'extern __device__ int host_reads; void read(int *to) { cudaMemcpyFromSymbol(to, host_reads, 4); }'
cubin main.c dead.c; bitcode library.c; ptx library.c; fat host.cu
link main.cubin dead.cubin library.bc host.o; want_ok; want_defined visible host_reads helper; want_absent unseen
link main.cubin dead.cubin library.ptx; want_ok; want_defined visible helper
link main.cubin library.bc -u never_compiled; want_failure; want_named library.bc "in function never_compiled"
