# In a packed initialiser an address is written byte by byte, as 0xFF(name). A weak reference to
# nothing is null there too, and one to something is not.
# needs: llvm
# shellcheck shell=bash
put main.c <<'EOF'
__attribute__((weak)) void hook(void);
struct __attribute__((packed)) slot { char tag; void (*call)(void); } slot = {1, hook};
KERNEL void entry(void) { if (slot.call) slot.call(); }
EOF
echo 'void hook(void) {}' >hook.c
ptx main.c hook.c; want grep -qF '0xFF(hook)' main.ptx
link main.ptx; want_ok; want_absent hook
link main.ptx hook.ptx; want_ok; want_defined hook
