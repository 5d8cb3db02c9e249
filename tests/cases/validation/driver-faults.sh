# With a stand-in driver: links share one holder, which leaves soon, and survives nothing that it should not.
stand_in_driver driver
for name in good unloadable crashing hanging no_room; do module $name.ptx <<<".visible .entry $name() { ret; }"; done
holder() { tr -d ' ' <run/*/holder-*.pid; }
# A holder that kept our pipe would make this wait.
(for n in $(seq 16); do "$LINKER" --no-cache --validate=device good.ptx -o out$n & done; wait) 2>&1 | timeout 2.5 cat >log
want test ! -s log; want test -s out16; want test "$(wc -l <contexts)" = 1; want test "$(stat -c %a run/*)" = 700
link unloadable.ptx; want_failure; want_named "does not load" "kernel unloadable"; want test ! -e out
link crashing.ptx; want_failure; want_named crashed
link no_room.ptx; want_silence
link --validate=device no_room.ptx; want_failure; want_named "cannot check"
link --tool-timeout=1 hanging.ptx; want_silence
for signal in KILL STOP; do
  link --no-cache --validate=device good.ptx; want_silence; old=$(holder); kill -$signal "$old"
  link --no-cache --validate=device good.ptx; want_silence; eventually is_gone "$old"
done
XDG_RUNTIME_DIR=/proc link --no-cache --validate=device good.ptx; want_silence
XDG_RUNTIME_DIR=/proc link unloadable.ptx; want_failure
XDG_RUNTIME_DIR=/proc EXCLUSIVE=1 link unloadable.ptx; want_silence
CUDA_VISIBLE_DEVICES= link unloadable.ptx; want_silence
eventually is_gone "$(holder)"
