# With a stand-in driver: time in the queue is not held against a link, and no link signals a recorded process.
# shellcheck shell=bash
stand_in_driver driver
for name in slow hanging; do module $name.ptx <<<".visible .entry $name() { ret; }"; ptxas -c -arch "$ARCH" $name.ptx -o $name.cubin; done
holder() { tail -n 1 contexts; }

links=()
for n in $(seq 8); do "$LINKER" --no-cache --validate=device --tool-timeout=3 slow.cubin -o "out$n" & links+=($!); done
for job in "${links[@]}"; do wait "$job"; done
want test "$(wc -l <contexts)" = 1

# From another PID namespace, the holder's number is that of some other process.
sleep 60 & bystander=$!
link --no-cache --validate=device slow.cubin; want_silence; hung=$(holder)
for record in run/*/holder-*.pid; do echo $bystander >"$record"; done
link --validate=device --tool-timeout=3 hanging.cubin; want_failure; want_named "within 3 seconds"
eventually is_gone "$hung"; want not is_gone $bystander
kill $bystander
