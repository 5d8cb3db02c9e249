/* A stand-in for libcuda that injects faults: a kernel's name says how loading it goes wrong.
   It has the functions of R525, and these macros describe it further. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION 13050
#endif
#ifndef INIT_RESULT
#define INIT_RESULT 0
#endif
/* The size of each GPU. One of size 0 is taken by another process. */
#ifndef GIBIBYTES
#define GIBIBYTES 8
#endif

static const size_t sizes[] = {GIBIBYTES};

static int record(const char *what, long number) {
  FILE *log = fopen(getenv("DRIVER_LOG"), "a");
  fprintf(log, "%s%ld\n", what, number);
  return fclose(log);
}

int cuInit(unsigned flags) { return INIT_RESULT; }
int cuDriverGetVersion(int *version) { return *version = VERSION, 0; }
int cuDeviceGetCount(int *count) { return *count = sizeof sizes / sizeof *sizes, 0; }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "stand-in %d", device), 0; }
int cuDeviceTotalMem_v2(size_t *total, int device) { return *total = sizes[device] << 30, 0; }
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
  enum { DEVICE_UNAVAILABLE = 46 };
  return sizes[device] ? record("", getpid()) : DEVICE_UNAVAILABLE;
}

/* It takes the kernel for one whose first parameter is a float. */
int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, float **arguments, void *extra) {
  return record("launched with ", *arguments[0]);
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
  enum { OUT_OF_MEMORY = 2, NOT_FOUND = 500 };
  if (!strcmp(name, "crashing")) abort();
  if (!strcmp(name, "slow")) sleep(1);
  if (!strcmp(name, "hanging")) sleep(100);
  return !strcmp(name, "unloadable") ? NOT_FOUND : !strcmp(name, "no_room") ? OUT_OF_MEMORY : 0;
}
