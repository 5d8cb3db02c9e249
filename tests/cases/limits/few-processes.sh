# A low limit on processes means fewer jobs, or an error that says so. Root has no such limit.
# needs: root
# shellcheck shell=bash
for n in $(seq 24); do module "k$n.ptx" <<<".visible .entry k$n() { ret; }"; done
link --no-cache k*.ptx; mv out expected
mkdir -p cuda/bin; cp "$LINKER" offload-link; cp "$CUDA_PATH"/bin/{ptxas,nvlink,fatbinary} cuda/bin; chmod -R a+rwX .
limited() {
  rm -f out
  attempt setpriv --reuid=61234 --regid=61234 --clear-groups prlimit --nproc="$1" \
    ./offload-link --cuda-path=cuda --no-cache --validate=static --jobs=24 --tool-timeout=60 k*.ptx -o out
}
for limit in 5 12 26; do limited $limit; want_silence; want cmp out expected; done
for limit in 1 2 3; do
  limited $limit
  [ "$RC" = 0 ] || { want_failure; want_named 'ulimit -u'; }
done
