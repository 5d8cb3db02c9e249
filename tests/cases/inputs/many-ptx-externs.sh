# Reading PTX takes time in proportion to its external functions, not to their square.
# shellcheck shell=bash
echo '.visible .entry entry() { ret; }' | module main.ptx
milliseconds_for() {
  { seq -f '.extern .func outside%g_();' "$1"; seq "$1" | sed 's/.*/.visible .func f&() { call outside&_; ret; }/'; } | module many.ptx
  local TIMEFORMAT=%3U seconds
  seconds=$({ time link --no-cache main.ptx many.ptx >/dev/null; } 2>&1); want test -s out
  echo $((10#${seconds/./}))
}
small=$(milliseconds_for 2500); large=$(milliseconds_for 20000)
[ "$large" -le $((24 * small + 200)) ] || wrong "eight times the functions took $large ms after $small ms"
