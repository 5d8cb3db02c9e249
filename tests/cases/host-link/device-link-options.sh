# The options of a device link are given with -Wl, also in a response file, or as nvcc's flags.
# shellcheck shell=bash
. "$TESTDATA/host-link/lib.sh"
nvcc -gencode 'arch=compute_90,code=[sm_90,lto_90]' -dc registers.cu helper.cu
echo app.o registers.o helper.o >objects.rsp
image_size() { size -A out | awk '$1 == ".nv_fatbin" { print $2 }'; }
want_limit() { want_silence; want test "$(registers hungry)" -le 64; want not has_function "$ARCH" helper; }

host_link @objects.rsp -Wl,--validate=static; want_silence; want has_function "$ARCH" helper
plain=$(image_size)
host_link @objects.rsp -Wl,-Xfatbin,-compress-all; want_silence; want test "$(image_size)" -lt $((plain / 2))
host_link @objects.rsp -Wl,-dlto; want_silence; want test "$(registers hungry)" -gt 64
host_link @objects.rsp -Wl,-dlto,-maxrregcount=64; want_limit
host_link app.o registers.o helper.o -Wl,--dlto -Wl,-Xptxas,-maxrregcount=64; want_limit
host_link app.o registers.o helper.o -Wl,-Xnvlink=-dlto,-Xnvlink,--maxrregcount=64; want_limit
OFFLOAD_LINK_FLAGS='--dlto --maxrregcount=64' host_link @objects.rsp; want_limit
plain=$(image_size)
echo '-O3 -DNAME="a b" -dlto -Xptxas -maxrregcount=64 -Xfatbin -compress-all --threads 2' >"nvcc flags"
host_link @objects.rsp "-Wl,--nvcc-flags=nvcc flags"; want_limit; want test "$(image_size)" -lt $((plain * 3 / 4))

host_link @objects.rsp -Wl,-Xnvlink=--no-such-option; want_failure; want_named --no-such-option
echo -maxrregcount=many >bad; host_link @objects.rsp -Wl,--nvcc-flags=bad; want_failure; want_named "flags in bad" many
# Neither ours nor a line of any length upsets a link without device code.
put run.c <<<'void run(void) {}'; gcc -c run.c; printf -- '-L/a/directory/that/is/not/there/%s\n' $(seq 60000) >long.rsp
attempt gcc -B"$SETUP/host" app.o run.o -Wl,@long.rsp,-dlto,-Xptxas,-O1 -o out; want_silence; ./out
