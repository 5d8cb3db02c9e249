// Holds 64 values at once, so it cannot fit in 32 registers.
int helper(int x) {
  volatile int *p = (int *)(long)x;
  int v[64];
#pragma unroll
  for (int i = 0; i < 64; i++) v[i] = p[i];
#pragma unroll
  for (int i = 0; i < 64; i++) p[i] = v[63 - i];
  return 0;
}
