# setup can be repeated, touches no toolchain, and refuses a directory that is not its own.
before=$(find "$CUDA_PATH/" -printf '%p %T@\n' | sort | cksum)
set_up; first=$(find setup -printf '%p %l\n' | sort)
set_up; want test "$first" = "$(find setup -printf '%p %l\n' | sort)"
CUDA_PATH=$SETUP/cuda "$SETUP/bin/offload-link" setup "$SETUP" --arch $ARCH; want test "$first" = "$(find setup -printf '%p %l\n' | sort)"
want test "$before" = "$(find "$CUDA_PATH/" -printf '%p %T@\n' | sort | cksum)"
put llvm/bin/ld.lld <<<precious; invoke setup llvm; want_failure; want test "$(cat llvm/bin/ld.lld)" = precious
