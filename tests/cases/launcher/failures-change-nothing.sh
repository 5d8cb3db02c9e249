# However a launcher fails, the job is run again here. A tool's own error is reported as without one.
# needs: llvm
# shellcheck shell=bash disable=SC2016
busy 1 1500 'KERNEL void heavy@N@(unsigned *p) { unsigned x = *p; @WORK@ *p = x; }' >heavy.c
ptx heavy.c; link --no-cache heavy.ptx; mv out expected
survives() { # launcher's script, what the warning says, options
  script launcher <<<"$1"; link --no-cache --launcher=./launcher "${@:3}" heavy.ptx
  want_ok; want cmp out expected; want_named 'warning: jobs that fail through the launcher' "$2"; want_no_temporaries
}
survives 'echo node is down >&2; exit 1' 'node is down'
survives 'exit 0' 'no usable output'
survives 'kill -KILL $$' SIGKILL
survives '"$@"; truncate -s -1 "$3/result"' 'no usable output'
survives 'printf "\377" | dd of="$3/order" bs=1 seek=9000 conv=notrunc; exec "$@"' 'is damaged'
survives 'exec "$1" "$2" /nowhere' --launcher-dir
survives 'exec "$@"' /proc/nowhere --launcher-dir=/proc/nowhere
survives 'sleep 100' --tool-timeout --tool-timeout=5
# The other machine has another ptxas at the same path.
script shim/ptxas <<<"[ \"\$1\" != --version ] || exec echo \"\$RELEASE\"; exec $CUDA_PATH/bin/ptxas \"\$@\""
survives 'RELEASE=other exec "$@"' 'shim/ptxas or one of its libraries differs' --ptxas-path=shim

sed 's/\bret;/wrong;/' heavy.ptx >broken.ptx
link broken.ptx; want_failure; mv log expected
link --launcher=env broken.ptx; want_failure; want cmp log expected

# A job that the launcher has left running ends when the link does.
script hang/ptxas <<<"[ \"\$1\" != --version ] || exit 0; echo \$\$ >$WORK/child; exec sleep 100"
"$LINKER" --launcher='setsid --fork --wait' --ptxas-path=hang heavy.ptx -o out & eventually test -s child
kill -TERM $!; eventually is_gone "$(cat child)"; eventually not compgen -G '.offload-link-*'
