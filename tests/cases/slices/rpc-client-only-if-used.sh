# The host runs a server for an OpenMP image that has __llvm_rpc_client, so an idle one is dropped.
# needs: llvm
put runtime.c <<'EOF'
__attribute__((weak)) int __llvm_rpc_client;
void __kmpc_target_init(void) {}
int ask(int wanted) { return wanted ? __llvm_rpc_client++ : 0; }
EOF
bitcode runtime.c
for wanted in 0 1; do
  busy 2 1 "void __kmpc_target_init(void); int ask(int);
    KERNEL void k@N@(int *p) { __kmpc_target_init(); *p = ask($wanted); }" >program.c
  bitcode program.c
  link --lto-partitions=1000 program.bc runtime.bc; want_ok
  if [ $wanted = 1 ]; then want_defined __llvm_rpc_client; else want_absent __llvm_rpc_client; fi
  link --lto-partitions=1000 -u __llvm_rpc_client program.bc runtime.bc; want_defined __llvm_rpc_client
done
