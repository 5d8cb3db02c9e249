# One command links each target from the same inputs, with its own libraries and options.
# needs: llvm
mkdir -p lib/{sm_80,sm_90,gfx90a}
ARCH=sm_80 ptx main.c; ARCH=sm_80 cubin helper.c; cubin again.c; amd_cc -c main.c helper.c
archive lib/sm_80/libh.a helper.cubin; archive lib/sm_90/libh.a again.cubin; archive lib/gfx90a/libh.a helper.o
line=(--offload-arch=sm_80,sm_90,gfx90a main.ptx main.o -Llib -lh -Xarch_gfx90a --defsym=extra=1 -o image)
invoke "${line[@]}"; want_silence
for pair in sm_80:5a17c0d1 sm_90:6b28d1e2 gfx90a:5a17c0d1; do
  cp image.${pair%:*} out; want_defined entry; want_mark ${pair#*:}; invoke inspect out; want_named "targets: ${pair%:*}"
done
want_defined extra
invoke "${line[@]}" --fatbin; want_silence; invoke inspect image; want_named "targets: sm_80, sm_90"
rm lib/sm_90/libh.a; invoke "${line[@]}"; want_failure; want_named "sm_90: cannot find library -lh"; want test ! -e image.sm_80
