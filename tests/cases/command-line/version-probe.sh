# --version alone prints something and exits 0, as build systems require when they probe a linker.
# needs: llvm
invoke --version
[ "$RC" = 0 ] && [ -s log ] || wrong "--version exited $RC"
