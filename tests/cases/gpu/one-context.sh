# Parallel links share a holder. Killing it, or a link, loses no other; and verdicts are remembered.
# needs: gpu
for n in $(seq 32); do module k$n.ptx <<<".visible .entry k$n() { ret; }"; done
holder() { tr -d ' ' <run/*/holder-*.pid; }
link --validate=device k1.ptx; first=$(holder)
for n in $(seq 2 16); do "$LINKER" --validate=device k$n.ptx -o out$n & done
for job in $(jobs -p); do wait "$job"; done; want test "$(holder)" = "$first"
links=(); for n in $(seq 17 32); do "$LINKER" --validate=device k$n.ptx -o out$n & links+=($!); done
kill -KILL "$first" "${links[0]}" || true
for job in "${links[@]:1}"; do wait "$job"; done
last=$(holder); eventually is_gone "$last"
link --validate=device k1.ptx; want_silence; want test "$(holder)" = "$last"
