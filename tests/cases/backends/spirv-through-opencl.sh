# A SPIR-V program from an archive is built and run by OpenCL, and one that cannot be built is refused.
# needs: llvm spirv-link pocl llvm>=20
use_pocl
put main.cl <<'EOF'
int gcd(int, int);
kernel void divisor(global int *status, int a, short b, float c) { *status = gcd(a, b) + c; }
kernel void items(global int *status) { if (get_global_id(0) == 5) *status = 10 * get_num_groups(0) + get_local_id(0); }
kernel void two_buffers(global int *status, global int *more) { *status = *more; }
EOF
put gcd.cl <<<'int gcd(int a, int b) { while (b) { int rest = a % b; a = b; b = rest; } return a; }'
put unused.cl <<<'int nowhere(int); kernel void unused(global int *p) { *p = nowhere(*p); }'
for name in main gcd unused; do clang --target=spirv64 -O1 -c $name.cl -o $name.o; done
llvm-ar qcS libnumbers.a unused.o gcd.o
invoke --validate=device main.o libnumbers.a -o out; want_silence
invoke validate --validate=device out; want_named "loads on"
invoke validate out; want_named "not loaded"
invoke run out divisor 120 200 2.5; want test "$RC" = 42
invoke run --blocks 2 --threads 3 out items; want test "$RC" = 22
invoke run out two_buffers 0; want_failure; want_named "each parameter takes a number"
invoke run out items 0; want_failure; want_named "each parameter takes a number"

# This one is valid SPIR-V, which leaves an import to the driver.
invoke --allow-partial-linkage unused.o -o open; want_silence
invoke --allow-partial-linkage --validate=device unused.o -o refused; want_failure
want_named "does not load" CL_BUILD_PROGRAM_FAILURE nowhere; want test ! -e refused
invoke run open; want_failure; want_named nowhere

mkdir no-vendors; export OCL_ICD_VENDORS=$WORK/no-vendors
invoke validate --validate=device out; want_failure; want_named "no OpenCL device"
invoke run out items; want test "$RC" = 77
