# A low limit on descriptors means fewer jobs, or an error that says so.
# shellcheck shell=bash
for n in $(seq 24); do module "k$n.ptx" <<<".visible .entry k$n() { ret; }"; done
link --no-cache k*.ptx; mv out expected
limited() { rm -rf out cache; attempt prlimit --nofile="$1" "$LINKER" --jobs=24 --tool-timeout=60 k*.ptx -o out; }
for limit in 16 40; do limited $limit; want_silence; want cmp out expected; done
for limit in 4 6 8 10 12; do
  limited $limit
  [ "$RC" = 0 ] || { want_failure; want_named 'many open files'; }
done
