# As the host linker we device-link exactly the members that host or device code needs, by every route.
# needs: llvm
set_up; cp "$TESTDATA"/diamond/*.cu .
put unused.cu <<<'__device__ int nowhere(); __global__ void unused(int *p) { *p = nowhere(); }'
nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -dc app.cu base.cu left.cu unused.cu
nvcc -gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -dc right.cu
ar rc libparts.a base.o unused.o left.o right.o
line=(app.o -L. -lparts -L"$CUDA_LIB" -lcudart -o app)
for driver in "clang++ -fuse-ld=$LINKER" "clang++ --ld-path=$LINKER" "clang++ -B$SETUP/bin -fuse-ld=offload-link" "g++ -B$SETUP/host"; do
  rm -f app; attempt $driver "${line[@]}"; want_silence
  invoke inspect app; want_named "targets: sm_80, sm_90" only_the_host_launches; want_unnamed unused
done
attempt clang++ --ld-path="$LINKER" "${line[@]}" -Wl,--time,--host-linker=ld.bfd
want_success; want test "$(runs fatbinary)$(runs 'the C compiler')" = 00; want_no_temporaries
attempt clang++ --ld-path="$LINKER" "${line[@]}" unused.o; want_named "undefined symbol: nowhere()" unused.o; want test ! -e app
