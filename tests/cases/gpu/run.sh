# run launches a kernel after its constructors, passes on its status, and enforces the time limit.
# needs: gpu
put kernels.cu <<'EOF'
extern "C" __global__ void add(int *status, int a, float b) { *status = a + b; }
extern "C" __global__ void threads(int *status) { atomicAdd(status, 1); }
extern "C" __global__ void fault(int *status) { __trap(); }
extern "C" __global__ void slow(int *status) { for (int i = 0; i < 5000; i++) __nanosleep(1000000); }
EOF
nvcc -arch=sm_80 -rdc=true -ptx kernels.cu
invoke --offload-arch=sm_80,sm_90 --fatbin kernels.ptx -o image; want_silence
invoke validate --validate=device image; want_named "sm_90: loads on"
invoke run image add 40 2.5; want test "$RC" = 42
invoke run --kernel threads --blocks 2 --threads 3 image; want test "$RC" = 6
invoke run image fault; want_failure; want_named "the launch failed"
invoke run --timeout 1 image slow; want test "$RC" = 124
invoke run image; want_failure; want_named "name the kernel"
link "$TESTDATA/constructors.ptx"; invoke run out; want test "$RC" = 12
ARCH=sm_80 link kernels.ptx; invoke run out add 1 1; want test "$RC" = 77
