"""Prints a connected C program: chain.py FUNCTIONS STEPS [PREFIX [EDITED_FUNCTION]]."""

import random
import sys

count, steps = int(sys.argv[1]), int(sys.argv[2])
prefix, edited = (sys.argv[3:] + ["", "0"][len(sys.argv) - 3 :])[:2]
random.seed(prefix)

# A local function's aggregate parameters are aligned differently unless its address is taken.
print("struct pair { char a[6]; short b; };")
print("static __attribute__((address_space(3), loader_uninitialized)) unsigned tile[64];")
print("static __attribute__((noinline)) unsigned taken(struct pair p) { return p.a[p.b] + tile[p.b]; }")
print("static __attribute__((noinline)) unsigned untaken(struct pair p) { return p.a[p.b] * 3; }")
for number in range(count):
    print(f"static __attribute__((noinline)) unsigned f{number}(unsigned x, struct pair *p) {{")
    for _ in range(steps // 3):
        print(f"  x = (x ^ x >> {random.randint(1, 20)}) * {random.getrandbits(30) | 1}u;")
    extra = {0: "(tile[x & 63] = x)", 1: "(unsigned long)taken", 2: "taken(*p)"}.get(number, "untaken(*p)")
    print(f"  return x + {extra} + {1 + (number == int(edited))};\n}}")
    print(f"KERNEL void {prefix}k{number}(unsigned *p) {{ *p = f{number}(*p, (struct pair *)p); }}")
