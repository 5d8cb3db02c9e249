"""Usage: table.py direct|pointer STEPS

Prints C in which two kernels choose among four large functions, as a collective library's do. The
functions differ in their registers, stack and LDS. The first has STEPS steps.
"""

import sys

print("#define LDS static __attribute__((address_space(3), loader_uninitialized))")
print("LDS unsigned mailbox[64];")
for number in range(4):
    live = range(12 * (number + 1))
    print(f"__attribute__((noinline)) void job{number}(void) {{")
    print(f"  LDS volatile unsigned own[{5 + 8 * number}]; volatile unsigned stack[{9 << number}];")
    print("  unsigned x = mailbox[__builtin_amdgcn_workitem_id_x()];")
    for at in live:
        print(f"  unsigned live{at} = own[x % 5] + {at};")
    for step in range(int(sys.argv[2]) if number == 0 else 1500):
        print(f"  x = (x ^ x >> {step % 13 + 1}) * {10000 * number + 2 * step + 3};")
        # LLVM overflows its stack on a longer chain.
        if step % 25 == 0:
            print("  own[1] = x; x = own[2];")
    print("  own[x % 5] = stack[x % 9] = x;")
    for at in live:
        print(f"  x = x * 31 + (live{at} ^ x >> 9);")
    print("  mailbox[1] = x + stack[3];\n}")
if sys.argv[1] == "direct":
    CHOICE = "switch (*p) {" + "".join(f"case {n}: job{n}(); break;" for n in range(4)) + "}"
else:
    print("static void (*const jobs[])(void) = {job0, job1, job2, job3};")
    CHOICE = "jobs[*p]();"
for name, threads in [("narrow", 128), ("wide", 256)]:
    print(f"__attribute__((amdgpu_flat_work_group_size(1, {threads}))) KERNEL")
    print(f"void {name}(unsigned *p) {{ mailbox[p[1]] = p[2]; {CHOICE} *p = mailbox[1]; }}")
