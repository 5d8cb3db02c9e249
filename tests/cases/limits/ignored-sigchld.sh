# A parent that ignores SIGCHLD changes nothing, for a tool that succeeds or one that fails.
# shellcheck shell=bash
module main.ptx <<<'.visible .entry entry() { ret; }'; module broken.ptx <<<'.visible .entry entry() { wrong; }'
attempt env --ignore-signal=CHLD "$LINKER" main.ptx -o out; want_silence; want_defined entry
attempt env --ignore-signal=CHLD "$LINKER" broken.ptx -o out; want_failure; want_named 'ptxas failed'
