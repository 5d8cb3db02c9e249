# Over 2 GiB of fat binaries would put the data out of the code's reach. Needs 3 GB in TMPDIR.
# shellcheck shell=bash
# needs: ld.gold
. "$TESTDATA/host-link/lib.sh"
fat kernel.cu helper.cu
# A sparse object: the section's size is patched in, and the file is extended to match.
printf '.section .note.GNU-stack,""\n.section .nv_fatbin,"a"\n.byte 0\n' | as -o bulk.o
number=$(readelf -SW bulk.o | sed -n 's/.*\[ *\([0-9]*\)\] .nv_fatbin.*/\1/p')
headers=$(readelf -h bulk.o | awk '/Start of section headers/ { print $5 }')
printf '\0\0\0\204' | dd of=bulk.o bs=1 seek=$((headers + number * 64 + 32)) conv=notrunc status=none
truncate -s $((0x84001000)) bulk.o
host_link -fuse-ld=bfd app.o kernel.o helper.o bulk.o; want_silence; want_launch
host_link -fuse-ld=gold app.o kernel.o helper.o bulk.o; want_failure; want_named "over 2 GiB" "bulk.o has 2112 MiB"
