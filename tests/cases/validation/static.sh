# Without a GPU, what can never launch is refused, and so is an image that lost a kernel.
# needs: llvm
export CUDA_VISIBLE_DEVICES=
put deep.c <<'EOF'
__attribute__((noinline)) int frame(int i) { volatile char big[SIZE]; big[i] = 1; return big[i + 1]; }
KERNEL void deep(int *p) { *p = frame(*p); }
EOF
target_cc -DSIZE=500000 -c deep.c -o fits.o; target_cc -DSIZE=600000 -c deep.c -o deep.o; cubin main.c helper.c spare.c
link fits.o; want_silence
link deep.o; want_failure; want_named "kernel deep can never launch" "that of frame"; want test ! -e out
link --validate=none deep.o; want_ok; invoke validate out; want_failure
script lossy/nvlink <<<"exec $CUDA_PATH/bin/nvlink --kernels-used=entry \"\$@\""
link --nvlink-path=lossy main.cubin helper.cubin spare.cubin; want_failure; want_named "lacks kernel spare" spare.cubin
link main.cubin helper.cubin; invoke validate out; want_success; want_named "not loaded"
head -c 2000 out >cut; invoke validate cut; want_failure; want_named cut
invoke validate main.cubin; want_failure; want_named relocatable
link --validate=device main.cubin helper.cubin; want_failure; want_named "cannot check"
