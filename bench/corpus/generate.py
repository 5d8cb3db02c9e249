"""Prints a generated program: `calls` or `module NUMBER` in CUDA, or `kernels` in C for AMDGPU."""

import random
import sys

random.seed(1)


def mixing(steps, width=12):
    """Statements that keep `width` values live, starting from x."""
    lines = [f"  unsigned v{i} = x * {random.getrandbits(30) | 1}u + {i};" for i in range(width)]
    for _ in range(steps):
        a, b, c = random.sample(range(width), 3)
        lines.append(f"  v{a} = (v{a} ^ v{b} >> {random.randint(1, 19)}) * {random.getrandbits(30) | 1}u + table[v{c} & 255];")
    return "\n".join(lines), " ^ ".join(f"v{i}" for i in range(width))


def calls():
    print("__attribute__((device)) unsigned table[256] = {" + ", ".join(str(random.getrandbits(31)) for _ in range(256)) + "};")
    for number in range(200):
        body, result = mixing(random.randint(10, 60))
        # Four layers of fifty, each calling two of the layer below.
        below = [f" + f{(number // 50 - 1) * 50 + random.randrange(50)}(v{i})" for i in range(2) if number >= 50]
        print(f"static __attribute__((device, noinline)) unsigned f{number}(unsigned x) {{\n{body}\n  return ({result}){''.join(below)};\n}}")
    for number in range(10):
        bounds = "__attribute__((launch_bounds(1024))) " if number == 0 else ""
        total = " + ".join(f"f{150 + 5 * number + i}(x)" for i in range(5))
        print(f'extern "C" __attribute__((global, visibility("default"))) {bounds}void k{number}(unsigned *out) {{')
        print("  unsigned x = __nvvm_read_ptx_sreg_ctaid_x() * 256 + __nvvm_read_ptx_sreg_tid_x();")
        print(f"  out[x] = {total};\n}}")


def kernels():
    for number in range(256):
        body, result = mixing(random.randint(40, 160))
        print(f'__attribute__((amdgpu_kernel, visibility("protected"))) void k{number}(unsigned *table) {{')
        print(f"  unsigned x = __builtin_amdgcn_workitem_id_x();\n{body}\n  table[x] = {result};\n}}")


def module(name):
    """One file of a program for nvcc. It calls the file with half its number."""
    number = int(name)
    random.seed(number)
    print(f"static __device__ unsigned table[256];\n__device__ unsigned f{number // 2}(unsigned);")
    body, result = mixing(random.randint(10, 60))
    print(f"__device__ unsigned f{number}(unsigned x) {{\n{body}\n  return ({result}){f' + f{number // 2}(v0)' * (number > 0)};\n}}")
    for kernel in (f"k{number}_{i}" for i in range(3)):
        body, result = mixing(random.randint(10, 60))
        print(f"__global__ void {kernel}(unsigned x) {{\n{body}\n  table[threadIdx.x] = f{number}({result});\n}}")
        print(f"void start_{kernel}(unsigned x) {{ {kernel}<<<1, 256>>>(x); }}")


{"calls": calls, "kernels": kernels, "module": module}[sys.argv[1]](*sys.argv[2:])
