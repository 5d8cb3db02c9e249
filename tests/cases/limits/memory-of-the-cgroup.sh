# The default for --max-memory heeds the link's own cgroup, here a mock in a mount namespace.
# needs: root mount-namespaces
# shellcheck shell=bash disable=SC2016
for n in $(seq 12); do module "k$n.ptx" <<<".visible .entry k$n() { ret; }"; done
mkdir running
script shim/ptxas <<END
[ "\$1" = --version ] || { mkdir $WORK/running/\$\$; sleep 0.3; ls $WORK/running | wc -l >>$WORK/counts; rmdir $WORK/running/\$\$; }
exec $CUDA_PATH/bin/ptxas "\$@"
END
file=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max
if grep -q :memory: /proc/self/cgroup; then
  file=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/memory.limit_in_bytes
fi
# Three quarters of 128 MiB have room for three runs of ptxas.
attempt unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && mkdir -p "${0%/*}" && echo 134217728 >"$0" && exec "$@"' \
  "$file" "$LINKER" --jobs=12 --ptxas-path=shim k*.ptx -o out
want_ok; want test "$(sort -n counts | tail -n 1)" -le 3
