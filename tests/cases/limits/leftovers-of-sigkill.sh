# A later link removes what SIGKILL left behind, and nothing that is in use or is not ours.
# shellcheck shell=bash
module main.ptx <<<'.visible .entry entry() { ret; }'
script hang/ptxas <<<"[ \"\$1\" != --version ] || exit 0; touch $WORK/started; exec sleep 100"
start() { rm -f started; "$LINKER" --ptxas-path=hang main.ptx -o never & eventually test -e started; }
start; running=$!; in_use=$(echo tmp/.offload-link-*)
start; kill -KILL $!; wait $! || true
want test "$(find tmp -mindepth 1 -maxdepth 1 | wc -l)" = 2

# Another machine's lock may not show here, so its files get a week.
elsewhere=tmp/.offload-link-tmp-000000000000
mkdir tmp/offload-link-source "$elsewhere-recent" "$elsewhere-old"; touch -d '8 days ago' "$elsewhere-old" tmp/offload-link-source
ln -s offload-link-source "${in_use%-*}-link"
link main.ptx; want_ok
want diff <(find tmp -mindepth 1 -maxdepth 1 | sort) \
  <(printf '%s\n' "$in_use" "${in_use%-*}-link" "$elsewhere-recent" tmp/offload-link-source | sort)
kill "$running"

# The same goes for half of a large image.
half=$(basename "${in_use%-*}-half"); touch "$half"
module large.ptx <<<'.visible .global .u32 table[300000] = {1};'
link large.ptx; want_ok; want test ! -e "$half"
