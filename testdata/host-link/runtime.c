/* Stands in for libcudart where there is no GPU. It prints what is registered and launched, and ends
   the program at the launch of a kernel that is not registered. */
#include <stdio.h>
#include <stdlib.h>

static const void *stubs[256];
static const char *names[256];
static int count;

void **__cudaRegisterFatBinary(void *image) { return calloc(1, sizeof image); }
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
char __cudaInitModule(void) { return 1; }
void __cudaRegisterVar(void) {}
unsigned __cudaPushCallConfiguration(void) { return 0; }
int __cudaPopCallConfiguration(void) { return 0; }

void __cudaRegisterFunction(void **image, const void *stub, char *unused, const char *name) {
  printf("registered %s\n", name);
  stubs[count] = stub;
  names[count++] = name;
}

int __cudaGetKernel(const void **kernel, const void *stub) {
  *kernel = stub;
  return 0;
}

int __cudaLaunchKernel(const void *stub) {
  for (int i = 0; i < count; i++) {
    if (stubs[i] == stub) {
      printf("launched %s\n", names[i]);
      return 0;
    }
  }
  puts("launch of an unregistered kernel");
  exit(3);
}

int cudaLaunchKernel(const void *stub) { return __cudaLaunchKernel(stub); }
