# A damaged, unusable or unsafe cache neither fails nor changes a link.
# needs: llvm
bitcode main.c helper.c
link --no-cache main.bc helper.bc; want_ok; mv out expected; want test ! -e cache
same() { link main.bc helper.bc; want_silence; want cmp out expected; }
link --cache=read-only main.bc helper.bc; want test ! -e cache
same; want test "$(stat -c %a cache)" = 700; want test -e cache/CACHEDIR.TAG
for entry in cache/?/*; do printf X | dd of="$entry" bs=1 seek=200 conv=notrunc status=none; done; same
truncate -s 10 cache/?/*; same
OFFLOAD_LINK_CACHE_DIR=/proc/nowhere same
OFFLOAD_LINK_CACHE_DIR=$WORK/expected same
(unset OFFLOAD_LINK_CACHE_DIR XDG_CACHE_HOME; HOME=/proc same; unset HOME; same)
mkdir -m 777 open; OFFLOAD_LINK_CACHE_DIR=$WORK/open same; want test -z "$(ls open)"
