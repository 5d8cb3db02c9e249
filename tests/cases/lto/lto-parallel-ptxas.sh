# With two LTO partitions and two jobs, the two ptxas runs overlap. A stand-in ptxas notes whether
# it had company.
# needs: llvm
put shim/ptxas <<'EOF'
#!/usr/bin/env bash
case " $* " in *" --version "* | *" -V "*) exec "$REAL_PTXAS" "$@" ;; esac
touch "$SEEN/running.$$"
for _ in $(seq 20); do
  [ "$(ls "$SEEN" | grep -c running)" -lt 2 ] || { touch "$SEEN/overlap"; break; }
  sleep 0.1
done
"$REAL_PTXAS" "$@"; rc=$?
rm "$SEEN/running.$$"; exit $rc
EOF
bitcode kernels.c; mkdir seen; chmod +x shim/ptxas
export SEEN=$WORK/seen REAL_PTXAS=$CUDA_PATH/bin/ptxas
link --ptxas-path="$WORK/shim" -plugin-opt=lto-partitions=2 -plugin-opt=jobs=2 kernels.bc
want_ok; want_defined k0 k1 k2 k3 k4 k5 k6 k7
[ -e seen/overlap ] || wrong "no two ptxas runs overlapped"
