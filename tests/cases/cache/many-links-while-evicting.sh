# 64 links at once on a cache too small for them all get the right image, and the cache stays bounded.
export OFFLOAD_LINK_CACHE_SIZE=160K
for n in $(seq 16); do module k$n.ptx <<<".visible .entry k$n() { ret; }"; "$LINKER" --no-cache k$n.ptx -o expected$n; done
for n in $(seq 64); do "$LINKER" k$((n % 16 + 1)).ptx -o out$n & done
for job in $(jobs -p); do wait "$job"; done
for n in $(seq 64); do want cmp out$n expected$((n % 16 + 1)); done
for n in $(seq 40); do module more.ptx <<<".visible .entry more$n() { ret; }"; "$LINKER" more.ptx; done
want test "$(cat cache/?/* | wc -c)" -le 163840; want_no_temporaries
