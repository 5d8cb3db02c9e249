# Without -arch the objects decide, and a disagreement is reported. The output defaults to a.out.
# needs: llvm
ARCH=sm_86 cubin main.c helper.c; cubin again.c; amd_cc -c spare.c
archive libh.a again.cubin helper.cubin
invoke main.cubin libh.a; want_silence
invoke inspect a.out; want_named "targets: sm_86"
invoke main.cubin again.cubin; want_failure; want_named "sm_86: main.cubin" "sm_90: again.cubin"
invoke main.cubin spare.o; want_failure; want_named "nvptx64: main.cubin" "amdgcn: spare.o"
invoke -o out; want_ok
