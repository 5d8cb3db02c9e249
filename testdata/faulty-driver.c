/* A stand-in for libcuda that injects faults: a kernel's name says how loading it goes wrong. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int index) { return *device = 0; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "stand-in"), 0; }
int cuDeviceTotalMem_v2(size_t *total, int device) { return *total = 1ul << 33, 0; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { return *free = *total = 1ul << 33, 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuModuleLoadData(void **module, const void *image) { return 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { COMPUTE_MODE = 20, MAJOR = 75 };
  *value = attribute == MAJOR ? 9 : attribute == COMPUTE_MODE && getenv("EXCLUSIVE") ? 3 : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  FILE *log = fopen(getenv("DRIVER_LOG"), "a");
  fprintf(log, "%d\n", getpid());
  return fclose(log);
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
  enum { OUT_OF_MEMORY = 2, NOT_FOUND = 500 };
  if (!strcmp(name, "crashing")) abort();
  if (!strcmp(name, "slow")) sleep(1);
  if (!strcmp(name, "hanging")) sleep(100);
  return !strcmp(name, "unloadable") ? NOT_FOUND : !strcmp(name, "no_room") ? OUT_OF_MEMORY : 0;
}
