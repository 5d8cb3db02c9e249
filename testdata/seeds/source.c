#ifdef MODULE_ASM
__asm__("// LLVM writes no symbol table for a module that has assembly");
#endif

int helper(int);
extern int elsewhere;
__attribute__((common)) int tentative;
const char *text = "text";

__attribute__((noinline)) static int abs(int x) { return __builtin_abs(x) + elsewhere; }
__attribute__((weak)) int replaceable(int x) { return abs(x); }
int original(int x) { return helper(x) + tentative; }
int second_name(int) __attribute__((alias("original")));

KERNEL void entry(int *p) { *p = replaceable(second_name(*p)); }
