# Random projects give the same program as by nvcc's own route, with each of the four linkers.
# OFFLOAD_LINK_TEST_SEEDS is the number of projects, or FIRST:END.
# shellcheck shell=bash
# needs: llvm ld.gold mold python3 llvm-tools
. "$TESTDATA/host-link/lib.sh"
# The wheels' nvlink looks for libnvvm where they do not have it.
if [ ! -e "$CUDA_PATH/nvvm/lib64" ]; then
  cp -as "$CUDA_PATH/." stock; mkdir stock/nvvm/lib64; ln -s "$CUDA_PATH"/lib/libnvvm.so.* stock/nvvm/lib64/libnvvm.so
fi
PATH=$WORK/stock/bin:$PATH python3 "$TESTDATA/../tests/host_link_projects.py" "$SETUP" "${OFFLOAD_LINK_TEST_SEEDS:-12}"
