/* Hands the linked image to the CUDA runtime once every object's constructor has checked in.
   OBJECTS(X) applies X to each object's id. */

struct wrapper {
  int magic, version;
  const void *data, *parts;
};

void **__cudaRegisterFatBinary(const struct wrapper *);
void __cudaRegisterFatBinaryEnd(void **);
void __cudaUnregisterFatBinary(void **);
int atexit(void (*)(void));

__asm__(".pushsection .nv_fatbin, \"a\"\n"
        ".balign 8\n"
        "offload_link_image: .incbin \"image.fatbin\"\n"
        ".popsection\n");
extern const char offload_link_image[] __attribute__((visibility("hidden")));

#define ONE(id) +1
enum { COUNT = 0 OBJECTS(ONE) };

/* The driver links these itself on a GPU that the image has no code for. */
static const void *parts[COUNT + 1];
static const struct wrapper image
    __attribute__((aligned(8), section(".nvFatBinSegment"))) = {0x466243b1, 2, offload_link_image, parts};
static void **handle;

static void unregister(void) { __cudaUnregisterFatBinary(handle); }

static void check_in(const struct wrapper *part, void (*register_symbols)(void **)) {
  static void (*callbacks[COUNT])(void **);
  static int count;
  parts[count] = part->data;
  callbacks[count] = register_symbols;
  if (++count < COUNT) return;
  handle = __cudaRegisterFatBinary(&image);
  atexit(unregister);
  for (int i = 0; i < COUNT; i++) callbacks[i](handle);
  __cudaRegisterFatBinaryEnd(handle);
}

/* Hidden, so that an object which is also in another shared library checks in with its own image. */
#define DEFINE(id)                                                                        \
  extern const struct wrapper __fatbinwrap##id __attribute__((visibility("hidden")));     \
  __attribute__((visibility("hidden"))) void __cudaRegisterLinkedBinary##id(              \
      void (*register_symbols)(void **)) {                                                \
    check_in(&__fatbinwrap##id, register_symbols);                                        \
  }
OBJECTS(DEFINE)
