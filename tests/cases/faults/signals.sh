# A signal at any stage leaves no child, no output and, short of SIGKILL, no temporary file.
# needs: llvm
bitcode spare.c
hang="case \$1 in --version | --input-as-string) exit ;; esac; echo \$\$ >$WORK/child; exec sleep 100"
script hang/ptxas <<<"$hang"; script hang/nvlink <<<"$hang"; script hang/bin/llvm-lto2 <<<"$hang"
set -m
for stage in --llvm-path --ptxas-path --nvlink-path; do
  for signal in INT TERM KILL; do
    rm -rf child tmp/*; "$LINKER" $stage=hang spare.bc -o out & linker=$!
    eventually test -s child; kill -$signal $linker
    status=0; wait $linker || status=$?
    want test $status = $((128 + $(kill -l $signal))); eventually is_gone "$(cat child)"; want test ! -e out
    [ $signal = KILL ] || want_no_temporaries
  done
done
# This one hangs even when it is only asked about itself.
script mute/ptxas <<<"echo \$\$ >$WORK/child; exec sleep 100"; rm -rf child
"$LINKER" --ptxas-path=mute spare.bc -o out & eventually test -s child; kill -TERM $!; eventually is_gone "$(cat child)"
link spare.bc; want_ok
