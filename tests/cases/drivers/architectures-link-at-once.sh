# Under clang's offloading driver the architectures link at once, and share the job limit.
# needs: llvm llvm-tools llvm>=22
set_up
put kernel.hip <<'EOF'
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void entry(int *p) { *p = 1; }
EOF
hip=(clang++ "--offload-arch=gfx90a,gfx942,gfx1100" -fgpu-rdc -nogpulib -nogpuinc -fPIC -O1 -w --offload-new-driver)
"${hip[@]}" -c kernel.hip
# Each waits a while for company, and notes how many are running.
script slow/ld.lld <<EOF
cd "$WORK/running" && touch \$\$
for _ in \$(seq 40); do [ "\$(ls | wc -l)" -le \$LIMIT ] || break; sleep 0.05; done
ls | wc -l >>../counts; rm \$\$; cd - >/dev/null
exec "$LLVM_BIN/ld.lld" "\$@"
EOF
mkdir running; export LIMIT=2 OFFLOAD_LINK_FLAGS="--no-cache --lld-path=$WORK/slow"
line=("${hip[@]}" -B"$SETUP/bin" --hip-link -no-hip-rt -shared kernel.o -o out)
OFFLOAD_LINK_FLAGS+=" --jobs=2" attempt "${line[@]}"
want_ok; want test "$(sort counts | tail -n 1)" = 2; rm counts
printf 'all:\n\t+%s\n' "${line[*]}" >Makefile
OFFLOAD_LINK_FLAGS+=" --jobs=8" attempt make -s -j2
want_silence; want test "$(sort counts | tail -n 1)" = 2
