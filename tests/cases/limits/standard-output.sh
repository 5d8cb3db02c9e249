# What cannot be written to standard output fails the command, down to the last byte.
# shellcheck shell=bash disable=SC2094
module main.ptx <<<'.visible .entry entry() { ret; }'
into() { RC=0; "$LINKER" "${@:2}" >>"$1" 2>log || RC=$?; }
link main.ptx; want_ok
head -c $((1048576 - $(stat -c %s out) + 1)) /dev/zero >sink
(ulimit -f 1024; into sink main.ptx -o -; want_failure; want_named 'File too large')
want not "$LINKER" main.ptx -o - 1<main.ptx
into /dev/full inspect out; want_failure; want_named 'standard output'
into /dev/full --version; want_failure
into /dev/full main.ptx --trace -o out; want_failure; want test ! -e out
into /dev/full main.ptx -Map - -o out; want_failure; want test ! -e out
# A reader that has seen enough is no failure.
{ sleep 0.2; "$LINKER" --help; } | true
