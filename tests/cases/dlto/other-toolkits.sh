# The same holds under the other toolkits, and for the architectures that have a libnvvm of their own.
# shellcheck shell=bash
# needs: old-cuda new-cuda
for toolkit in "$OLD_CUDA_PATH" "$NEW_CUDA_PATH"; do
  use_cuda "$toolkit"; SETUP=$WORK/setup$(cuda_version)
  . "$TESTDATA/dlto/lib.sh"
  . "$TESTDATA/dlto/variables.sh"
  . "$TESTDATA/dlto/pointers.sh"
  for ARCH in sm_90 sm_120; do check_variables; check_pointers; done
done
