# Guard against too much laziness: a kernel in an nvcc archive that only host code launches stays
# in the image and is listed for registration.
# needs: llvm
put kern.cu <<'EOF'
extern "C" __global__ void spare(int *p) { *p ^= 0x6b28d1e2; }
void launch(int *p) { spare<<<1, 1>>>(p); }
EOF
put main.cu <<'EOF'
void launch(int *);
int main() { launch(nullptr); }
EOF
fat main.cu kern.cu; archive libk.a kern.o
link --register-link-binaries=reg.c main.o libk.a
want_ok; want_defined spare
grep -q kern_cu reg.c || wrong "kern.o is not in the registration file"
