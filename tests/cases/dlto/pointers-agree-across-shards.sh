# Kernels that call through pointers are assembled apart, and an edit to one leaves the others in the cache.
# Should ptxas number the functions otherwise, nvlink does the whole.
# shellcheck shell=bash
# needs: cuda>=12.9
. "$TESTDATA/dlto/lib.sh"
. "$TESTDATA/dlto/pointers.sh"
check_pointers
lto_object pointers.cu -DMARK=0x5a17c0d1
sliced_link pointers.o; want_divided 1; want_mark 5a17c0d1; want test "$(runs ptxas)" = 1

# Without its spare kernel, a shard's pointers are offsets into its own code.
script faulty/ptxas <<END
[ ! -e module.ptx ] || sed -i '/^.entry .0()/d' module.ptx
exec "$CUDA_PATH/bin/ptxas" "\$@"
END
sliced_link --ptxas-path=faulty pointers.o; want_whole "ptxas would give its function pointers other values"
