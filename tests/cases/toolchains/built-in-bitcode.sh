# The bitcode that is built in is that of its source, in a form that the oldest LLVM reads.
# needs: old-llvm
use_llvm "$OLD_LLVM_BIN"; runtime=$TESTDATA/../src/load/runtime
want diff <(llvm-as <"$runtime/virtual-amdgpu.ll" | llvm-dis) <(llvm-dis <"$runtime/virtual-amdgpu.bc")
