# A cache of release 0.1.0 is a miss. Its entries count against the size, and go first.
# shellcheck shell=bash
tar -xf "$TESTDATA/release-0.1.0/cache.tar.gz"
mapfile -t old < <(find cache/? -type f); want test ${#old[@]} = 2
invoke cache; want_named 'entries: 2'
link --time kernel.ptx; want_ok; want test "$(runs ptxas)$(runs nvlink)" = 11

# A sixteenth of this has room for a few entries. Keys are spread by chance.
export OFFLOAD_LINK_CACHE_SIZE=128K
for salt in $(seq 300); do
  [ -e "${old[0]}" ] || [ -e "${old[1]}" ] || break
  OFFLOAD_LINK_CACHE_SALT=$salt "$LINKER" kernel.ptx -o out
done
want test ! -e "${old[0]}"; want test ! -e "${old[1]}"
