# Through --launcher, two machines' worth of sccache share ptxas results over a store on loopback.
# needs: llvm sccache
python3 "$TESTDATA/webdav.py" port & store=$!
trap '"$SCCACHE" --stop-server >/dev/null 2>&1; kill $store; rm -rf "$WORK"' EXIT
eventually test -s port
export SCCACHE_WEBDAV_ENDPOINT=http://127.0.0.1:$(cat port) SCCACHE_SERVER_UDS=$WORK/run/sccache SCCACHE_DIR=$WORK/unused no_proxy=127.0.0.1
bitcode kernels.c
count() { "$SCCACHE" --show-stats | awk -v what="$1" '$0 ~ "^Cache " what " +[0-9]" { print $NF }'; }
link --no-cache --lto-partitions=2 kernels.bc; mv out expected
"$SCCACHE" --start-server
link --no-cache --lto-partitions=2 --launcher="$SCCACHE" kernels.bc; want_ok; want cmp out expected; want test "$(count misses)" = 2
"$SCCACHE" --stop-server; "$SCCACHE" --start-server
link --no-cache --lto-partitions=2 --launcher="$SCCACHE" kernels.bc; want_ok; want cmp out expected; want test "$(count hits)" = 2
