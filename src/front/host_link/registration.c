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

/* Nothing here refers to the objects, so that the linker alone decides which are in the program. */
static void check_in(void (*register_symbols)(void **), const struct wrapper *object) {
  static void (*callbacks[COUNT])(void **);
  static int count;
  callbacks[count] = register_symbols;
  parts[count] = object->data;
  if (++count < COUNT) return;
  handle = __cudaRegisterFatBinary(&image);
  atexit(unregister);
  for (int i = 0; i < COUNT; i++) callbacks[i](handle);
  __cudaRegisterFatBinaryEnd(handle);
}

/* Hidden, so that an object which is also in another shared library checks in with its own image.
   Hundreds of aliases compile far faster than as many functions. */
#define DEFINE(id) \
  void __cudaRegisterLinkedBinary##id(void (*)(void **), const struct wrapper *) \
      __attribute__((alias("check_in"), visibility("hidden")));
OBJECTS(DEFINE)
