# A toolkit is asked once, until its tools change.
mkdir -p toolkit/bin; ln -s "$CUDA_PATH/bin/ptxas" toolkit/bin/
counting_nvlink() { script toolkit/bin/nvlink <<<"echo \"\$*\" >>'$WORK/calls'; exec '$CUDA_PATH/bin/nvlink' \"\$@\" # $1"; }
asked() { grep -cx -- --no-such-option calls; }
module main.ptx <<<'.visible .entry entry() { ret; }'
counting_nvlink first
for _ in 1 2; do link --cuda-path=toolkit --no-such-option main.ptx; want_failure; done
want test "$(asked)" = 1
counting_nvlink second
link --cuda-path=toolkit --no-such-option main.ptx; want_failure; want test "$(asked)" = 2
