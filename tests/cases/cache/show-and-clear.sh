# The command counts hits, misses and bypasses, and clears only what the cache wrote.
# needs: llvm
bitcode spare.c; link spare.bc; link spare.bc; link --save-temps spare.bc; mkdir -p cache/a; touch cache/a/mine
invoke cache; want_named "hits: 1" "misses: 1" "saved temporaries: 1" "entries: 4"
invoke cache clear; want_named "entries: 0" "hits: 0"; want test -e cache/a/mine
