# A variable that only inline assembly names links, as one variable, in a module that is divided.
# needs: llvm
check() {
  local attributes=$1 space=$2 debug=$3 division
  put many.c <<<"__attribute__(($attributes)) static unsigned tickets;"
  busy 6 600 "KERNEL void k@N@(unsigned *p) {
    unsigned ticket, x = p[1];
    __asm__ volatile(\"atom.$space.add.u32 %0, [tickets], 1;\" : \"=r\"(ticket));
    @WORK@
    p[0] = ticket; p[1] = x;
  }" >>many.c
  target_cc -flto "$debug" -c many.c -o many.bc
  for division in "" --lto-partitions=1000; do
    link $division many.bc; want_ok; want_defined k0 k5
    # Shared memory belongs to a launch, so kernels may each have their own.
    if [ "$space" = global ]; then want test "$(symbols | grep -c tickets)" = 1; fi
  done
}
check 'used, loader_uninitialized, address_space(3)' shared -g0
check used global -g0
check used global -gline-tables-only
