"""Writes seeded CUDA programs whose kernels talk through every kind of variable and pointer.

With -DON_HOST the same files compile as C++, which gives the results to expect. Each kernel runs on
one thread, stirs a word `x` with a few operations, and stores it. Most variables have few users and
only one way of being written, so that a slice which overlooks the writer is free to fold them.
"""

import random
from dataclasses import dataclass, field

# The share of programs that have each feature.
FEATURES = {
    "function pointers": 0.45,
    "virtual calls": 0.35,
    "nested launches": 0.15,
    "ordinary object": 0.2,
    "shared memory": 0.6,
    "statics of functions": 0.6,
}
LENGTH = 4
ROUNDS = 2

PRELUDE = """\
#pragma once
#include <new>
#include <stdio.h>
typedef unsigned u32;
typedef u32 (*Function)(u32);
#ifdef ON_HOST
#include <math.h>
#include <string.h>
#define __device__
#define __global__
#define __constant__
#define __managed__
#define __shared__
#define __noinline__
#define SHARED_IN_FUNCTION static
#define LAUNCH(kernel, ...) kernel(__VA_ARGS__)
#define LAUNCH_NESTED LAUNCH
#define TO_SYMBOL(symbol, value) memcpy((void *)&symbol, &value, sizeof value)
#define FROM_SYMBOL(value, symbol) memcpy(&value, (const void *)&symbol, sizeof value)
#define ADDRESS_OF(pointer, symbol) pointer = (u32 *)&symbol
inline u32 atomicAdd(u32 *word, u32 x) { return (*word += x) - x; }
inline u32 dynamic_tile[8];
#else
#include <stdlib.h>
inline void check(cudaError_t status) {
  if (status) puts(cudaGetErrorName(status)), exit(1);
}
#define SHARED_IN_FUNCTION __shared__
#define LAUNCH(kernel, ...) kernel<<<1, 1, 32>>>(__VA_ARGS__), check(cudaGetLastError()), check(cudaDeviceSynchronize())
#define LAUNCH_NESTED(kernel, ...) kernel<<<1, 1, 32>>>(__VA_ARGS__)
#define TO_SYMBOL(symbol, value) check(cudaMemcpyToSymbol(symbol, &value, sizeof value))
#define FROM_SYMBOL(value, symbol) check(cudaMemcpyFromSymbol(&value, symbol, sizeof value))
#define ADDRESS_OF(pointer, symbol) check(cudaGetSymbolAddress((void **)&pointer, symbol))
extern __shared__ u32 dynamic_tile[];
#endif
struct Pair { u32 first, second; };
struct Shape { __device__ virtual u32 measure(u32 x) const { return x + 1; } };
// Kernels get this, in memory that both sides can use.
struct Frame { u32 x; u32 *from_host; Function function; };
template <int N> __global__ void stir(Frame *frame) { frame->x = frame->x * (2 * N + 1) + 1; }
"""

MAIN = """\
int main() {{
#ifdef ON_HOST
  Frame *frame = new Frame;
#else
  Frame *frame;
  check(cudaMallocHost(&frame, sizeof *frame));
#endif
  *frame = {{1}};
  {setup}
  for (int round = 0; round < {rounds}; round++) {{
    {steps}
  }}
}}
"""

# How a variable is defined, and whether other files can declare it.
STORAGE = {
    "global": ("__device__", True),
    "static": ("static __device__", False),
    "anonymous": ("__device__", False),
    "volatile": ("volatile __device__", True),
    "managed": ("__managed__", True),
    "static managed": ("static __managed__", False),
    "constant": ("__constant__", True),
    "static constant": ("static __constant__", False),
    "const": ("const __device__", False),
    "inline": ("inline __device__", True),
    "template": ("template <class T> __device__", True),
}
IN_FUNCTIONS = ["of a function", "of an inline function"]
# The type, the suffix of the declarator, how many words it has, and how word `i` is reached.
SHAPES = [
    ("u32", "", 1, "{}"),
    ("u32", f"[{LENGTH}]", LENGTH, f"{{}}[i % {LENGTH}]"),
    ("Pair", "", 2, "{}.second"),
]


@dataclass
class File:
    name: str
    is_lto: bool = True
    lines: list[str] = field(default_factory=list)

    def text(self):
        return "\n".join(['#include "program.h"', *self.lines, ""])


@dataclass
class Variable:
    name: str
    file: File
    # Word `i` of it, where it can be seen.
    word: str
    is_seen_everywhere: bool
    # "nobody", "kernels" or "host".
    writer: str
    # Whether kernels may write it through a pointer.
    escapes: bool


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.features = [name for name, share in FEATURES.items() if self.chance(share)]
        self.header = [PRELUDE]
        self.files = [File(f"part{n}") for n in range(self.random.randint(2, 3))]
        if "ordinary object" in self.features:
            self.files.append(File("ordinary", is_lto=False))
        self.lto_files = [file for file in self.files if file.is_lto]
        self.count = 0
        self.variables = []
        # Statements of main, before the rounds and in each.
        self.setup, self.steps = [], []
        # Statements that any kernel in LTO-IR may have, and those that only a few get.
        self.common, self.rare = [], []

    def chance(self, share):
        return self.random.random() < share

    def number(self):
        return self.random.randrange(3, 1 << 20) | 1

    def name(self, stem):
        """Short names are parts of later ones, and nvlink selects by parts of names."""
        self.count += 1
        return f"{stem}{self.count}"

    def function(self, file, signature, body):
        inlining = "__noinline__ " if self.chance(0.3) else ""
        self.header.append(f"__device__ {signature};")
        file.lines.append(f"{inlining}__device__ {signature} {{ {body} }}")

    def global_variable(self, file, declarator, value):
        self.header.append(f"extern __device__ {declarator};")
        file.lines.append(f"__device__ {declarator} = {value};")

    def host_step(self, file, body, steps):
        name = self.name("step")
        self.header.append(f"void {name}(Frame *frame);")
        report = f'printf("{name} %08x\\n", frame->x);'
        file.lines.append(f"void {name}(Frame *frame) {{ {body} {report} }}")
        steps.append(f"{name}(frame);")

    def kernel(self, file, statements, last=""):
        name = self.name("k")
        linkage = self.random.choice(["", "static ", 'extern "C" '])
        bounds = "\n#ifndef ON_HOST\n__launch_bounds__(256, 2)\n#endif\n" * self.chance(0.2)
        body = "".join(f"  {{ {it} }} x = x * 31 + (x >> 7);\n" for it in statements)
        file.lines.append(
            f"{linkage}__global__ void {bounds}{name}(Frame *frame) {{\n"
            f"  u32 x = frame->x;\n{body}  frame->x = x; {last}\n}}"
        )
        return name

    def launched_kernel(self, file, statements, steps, before=""):
        self.host_step(file, f"{before} LAUNCH({self.kernel(file, statements)}, frame);", steps)

    def define(self, file, storage, name, shape):
        """Returns what stands for the variable."""
        kind, suffix, words, _ = shape
        values = ", ".join(str(self.number()) for _ in range(words))
        initial = f" = {{{values}}}" if storage == "const" or self.chance(0.8) else ""
        if storage in IN_FUNCTIONS:
            body = f"static {kind} kept{suffix}{initial}; return kept;"
            definition = f"__device__ auto &{name}() {{ {body} }}"
            if storage == "of a function":
                file.lines.append(f"static {definition}")
            else:
                self.header.append(f"inline {definition}")
            return f"{name}()"
        specifiers, is_external = STORAGE[storage]
        definition = f"{specifiers} {kind} {name}{suffix}{initial};"
        if storage in ("inline", "template"):
            self.header.append(definition)
            return f"{name}<int>" if storage == "template" else name
        if is_external:
            self.header.append(f"extern {specifiers} {kind} {name}{suffix};")
        file.lines.append(f"namespace {{ {definition} }}" if storage == "anonymous" else definition)
        return name

    def add_variable(self):
        storages = [*STORAGE, *IN_FUNCTIONS * ("statics of functions" in self.features)]
        storage, name = self.random.choice(storages), self.name("v")
        is_in_header = storage in ("inline", "template", "of an inline function")
        file = self.random.choice(self.lto_files if is_in_header else self.files)
        shape = self.random.choice(SHAPES)
        symbol = self.define(file, storage, name, shape)
        writers = ["nobody", "host", "kernels", "kernels", "kernels"]
        if storage == "const":
            writers = ["nobody"]
        elif "constant" in storage:
            writers = ["nobody", "host"]
        elif storage in [*IN_FUNCTIONS, "volatile"]:
            writers = ["nobody", "kernels"]
        writer = self.random.choice(writers)
        word = shape[3].format(symbol)
        is_seen = is_in_header or STORAGE.get(storage, ("", False))[1]
        escapes = writer == "kernels" and storage != "volatile" and self.chance(0.4)
        variable = Variable(name, file, word, is_seen, writer, escapes)
        self.variables.append(variable)
        self.function(file, f"u32 get_{name}(u32 i)", f"return {word};")
        if writer == "kernels":
            self.function(file, f"void put_{name}(u32 i, u32 x)", f"{word} = x;")
        if escapes:
            self.function(file, f"u32 *address_{name}(u32 i)", f"return &{word};")
        if "host" in writers:
            self.add_host_access(variable, symbol, shape[2], storage)
        if "constant" in storage and self.chance(0.4):
            pointer = self.name("pointer")
            self.global_variable(file, f"const u32 *{pointer}", "nullptr")
            # nvlink 13.0 writes bad PTX if a constant's address is all that the pointer ever gets.
            store = f"u32 i = 2; {pointer} = x ? &{word} : &frame->x;"
            self.launched_kernel(file, [store], self.setup)
            self.common.append(f"x += *{pointer};")
        if escapes and storage not in IN_FUNCTIONS:
            self.add_pointer_to(variable, word.replace(f"i % {LENGTH}", "1"), storage)

    def add_host_access(self, variable, symbol, words, storage):
        is_managed = "managed" in storage
        file, copy = variable.file, f"u32 i = frame->x, words[{words}];"
        if variable.writer != "host":
            if self.chance(0.3):
                read = f"FROM_SYMBOL(words, {symbol}); frame->x += words[{words - 1}];"
                direct = f"frame->x += {variable.word};"
                self.host_step(file, copy + (direct if is_managed else read), self.steps)
        elif is_managed:
            self.host_step(file, f"{copy} {variable.word} = i;", self.steps)
        elif "constant" in storage or self.chance(0.6):
            fill = "for (u32 &word : words) word = i *= 3;"
            self.host_step(file, f"{copy} {fill} TO_SYMBOL({symbol}, words);", self.steps)
        else:
            write = [f"frame->from_host[{words - 1}] = x;"]
            before = f"ADDRESS_OF(frame->from_host, {symbol});"
            self.launched_kernel(file, write, self.steps, before)

    def add_pointer_to(self, variable, word, storage):
        """The pointer has the address from the start, or else gets it from a kernel."""
        pointer = self.name("pointer")
        if "managed" not in storage and self.chance(0.5):
            self.global_variable(variable.file, f"u32 *{pointer}", f"&{word}")
        else:
            self.global_variable(self.random.choice(self.files), f"u32 *{pointer}", "nullptr")
            self.launched_kernel(variable.file, [f"{pointer} = &{word};"], self.setup)
        self.launched_kernel(self.random.choice(self.files), [f"*{pointer} += x;"], self.steps)
        self.common.append(f"x += {pointer} == address_{variable.name}(1);")
        # An optimiser that sees a load from null deletes what follows.
        self.common.append(f"u32 unused = *{pointer}; x += unused - unused;")

    def access(self, file):
        def is_usable(variable):
            if file.is_lto:
                return True
            # Sharing the static of an inline function with it would keep the program whole.
            is_shareable = variable.is_seen_everywhere and "()" not in variable.word
            return variable.file is file or is_shareable

        variables = [variable for variable in self.variables if is_usable(variable)]
        if not variables:
            return "x++;"
        variable = self.random.choice(variables)
        is_visible = variable.is_seen_everywhere or variable.file is file
        is_direct = not file.is_lto or (is_visible and self.chance(0.7))
        index = f"u32 i = {self.random.choice(['x', '1'])};"
        if variable.writer != "kernels" or self.chance(0.6):
            return f"{index} x += {variable.word if is_direct else f'get_{variable.name}(i)'};"
        if variable.escapes and file.is_lto and self.chance(0.5):
            return f"{index} x += atomicAdd(address_{variable.name}(i), x);"
        value = self.random.choice(["x", "7"])
        if is_direct:
            return f"{index} {variable.word} = {value};"
        return f"{index} put_{variable.name}(i, {value});"

    def add_literals(self):
        """Also recursion and mathematics."""
        self.global_variable(self.random.choice(self.lto_files), "const char *text", '"first"')
        for file in self.lto_files:
            name, number = self.name("text"), self.number()
            self.function(file, f"const char *{name}()", f'return "word {number}";')
            table = f"u32 table[] = {{{number}, 5, 7, 11, 13, 17, 19, 23}};"
            self.common += [f"text = {name}();", f"{table} x += table[x % 8];"]
            self.common.append(f'printf("{file.name} %u\\n", x);')
            self.function(file, f"u32 deep_{name}(u32 n)", f"return n < 2 ? n : deep_{name}(n - 1) * 3 + deep_{name}(n - 2);")
            self.common.append(f"x += deep_{name}(x % 5);")
        # ptxas keeps these numbers, and the table of jumps, in a bank of the kernel's own.
        cases = " ".join(f"case {n}: x = x / {n + 3} + text[{n % 5}]; break;" for n in range(12))
        self.common += ["x += (u32)(sqrt(x % 9999 + 2.0) * 1234.567891234);", f"switch (x % 13) {{ {cases} }}"]
        # A large argument makes sinf read a table.
        self.common += ["x += text[x % 5];", "x += sinf(1e9f + (x & 1) * 1e9f) > 0;"]

    def add_shared_memory(self):
        file = self.random.choice(self.lto_files)
        file.lines.append("__shared__ u32 tile[8];")
        fill = "for (u32 i = 0; i < 8; i++) {0}[i] = x + i * {1};"
        self.function(file, "void fill_tile(u32 x)", fill.format("tile", 3))
        self.function(file, "u32 read_tile(u32 x)", "return tile[x % 8];")
        own = "SHARED_IN_FUNCTION u32 own[9];" + fill.format("own", 5)
        dynamic = fill.format("dynamic_tile", 7)
        self.common += [
            "fill_tile(x); x += read_tile(x);",
            f"{dynamic} {own} fill_tile(x); x += dynamic_tile[x % 8] + own[x % 7] + read_tile(x);",
        ]

    def callback_body(self, file):
        return f"{{ {self.access(file)} }} return x * {self.number()};"

    def add_function_pointers(self):
        names = [self.name("callback") for _ in range(3)]
        for name in names:
            file = self.random.choice(self.lto_files)
            self.function(file, f"u32 {name}(u32 x)", self.callback_body(file))
        file = self.random.choice(self.lto_files)
        self.global_variable(file, "Function callbacks[2]", f"{{{names[0]}, {names[1]}}}")
        self.global_variable(file, "Function stored", names[0])
        self.global_variable(file, "Function for_host", names[1])
        self.launched_kernel(file, ["x = frame->function(x);"], self.steps, "FROM_SYMBOL(frame->function, for_host);")
        self.rare += [
            "x = callbacks[x % 2](x);",
            f"stored = {names[2]};",
            "stored = callbacks[x % 2];",
            "x = stored(x);",
            f"x += stored == {names[1]};",
        ]

    def add_virtual_calls(self):
        self.global_variable(self.lto_files[0], "Shape *shape", "nullptr")
        self.global_variable(self.lto_files[-1], "void *room[2]", "{}")
        for file in self.lto_files:
            name = self.name("Shape")
            method = f"__device__ u32 measure(u32 x) const {{ {self.callback_body(file)} }}"
            file.lines.append(f"struct {name} : Shape {{ {method} }};")
            place = self.random.choice(["", "(room)"])
            self.function(file, f"void make_{name}()", f"shape = new {place} {name};")
            self.rare += [f"make_{name}();", "x = shape->measure(x);"]
        self.launched_kernel(self.lto_files[0], [f"make_{name}();"], self.setup)

    def statements(self, file):
        chosen = [self.access(file) for _ in range(self.random.randint(1, 4))]
        if file.is_lto:
            chosen += self.random.sample(self.common, self.random.randint(0, 2))
        self.random.shuffle(chosen)
        return chosen

    def add_kernels(self):
        for file in self.files:
            for _ in range(self.random.randint(3, 6)):
                self.launched_kernel(file, self.statements(file), self.steps)
            # Nothing launches this one, so what it writes may be folded.
            self.kernel(file, self.statements(file))
            self.host_step(file, f"LAUNCH(stir<{self.random.randint(1, 2)}>, frame);", self.steps)
        for statement in self.rare:
            file = self.random.choice(self.lto_files)
            self.launched_kernel(file, [statement, self.access(file)], self.steps)
        if "nested launches" in self.features:
            for file in self.lto_files:
                child = self.kernel(file, [self.access(file), self.access(file)])
                launch = f"LAUNCH_NESTED({child}, frame);"
                parent = self.kernel(file, [self.access(file)], last=launch)
                self.host_step(file, f"LAUNCH({parent}, frame);", self.steps)

    def generate(self):
        for _ in range(self.random.randint(8, 20)):
            self.add_variable()
        self.add_literals()
        is_partial = {"nested launches", "ordinary object"} & set(self.features)
        if is_partial and self.chance(0.85):
            # These would keep the program from being divided.
            self.features = [it for it in self.features if it not in ("function pointers", "virtual calls")]
        for feature, add in [
            ("shared memory", self.add_shared_memory),
            ("function pointers", self.add_function_pointers),
            ("virtual calls", self.add_virtual_calls),
        ]:
            if feature in self.features:
                add()
        self.add_kernels()
        self.random.shuffle(self.steps)
        main = MAIN.format(setup=" ".join(self.setup), rounds=ROUNDS, steps=" ".join(self.steps))
        self.files[0].lines.append(main)
        return Program(self.features, "\n".join(self.header) + "\n", self.files)


@dataclass
class Program:
    features: list[str]
    header: str
    # The first has `main`.
    files: list[File]


def generate(seed):
    return Generator(seed).generate()
