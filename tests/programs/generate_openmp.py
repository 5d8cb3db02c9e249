"""Writes seeded OpenMP programs that print the same with offloading as without.

Each target region stirs a word `x`, and the host prints it after every launch. A scenario adds a
region or two, and spreads the variables and functions that they share over the files.

No result depends on the number of teams, or on the order of threads. The host touches a device
variable only next to a `target update`, so it does not matter whether the two are one object.

No kernel has a dynamic schedule, for which LLVM 22's runtime has data races.
"""

import random
from dataclasses import dataclass
from string import Template

FEWEST_REGIONS = 9
ROUNDS = 2
# In generic mode the runtime rounds a team down to whole warps.
THREADS = 32

PRELUDE = """\
#pragma once
#include <omp.h>
typedef unsigned u32;
typedef u32 (*Function)(u32);
#define NOINLINE __attribute__((noinline))
#pragma omp begin declare target
extern "C" int printf(const char *, ...);
inline void *operator new(unsigned long, void *place) { return place; }
inline u32 mix(u32 x, u32 y) { x = (x ^ y) * 2654435761u; return x ^ x >> 15; }
struct Shape { virtual u32 measure(u32 x) const { return x + 1; } };
#ifdef __NVPTX__
extern "C" void *__llvm_omp_indirect_call_lookup(void *);
#define ON_DEVICE(address) __llvm_omp_indirect_call_lookup(address)
#else
#define ON_DEVICE(address) (address)
#endif
"""
# Every file has these, under the same names.
TWINS = """\
static u32 counter = $k;
static const u32 table[4] = {$k, $k + 1, $k * 3, $k * 7};
static $inlining u32 count(u32 x) { return counter = mix(counter, x + table[x % 4]); }
"""

# Regions that need nothing but `$pure`, a function that any thread may call.
KERNELS = {
    "spmd": """\
  u32 words[200];
#pragma omp target teams distribute parallel for map(from: words) $schedule
  for (int i = 0; i < 200; i++) words[i] = $pure(x + i);
  for (u32 word : words) x = mix(x, word);""",
    "teams reduction": """\
  u32 sum = 0, most = 0;
#pragma omp target teams distribute parallel for num_teams(5) reduction(+: sum) reduction(max: most)
  for (int i = 0; i < 900; i++) { u32 y = $pure(x + i); sum += y; most = y > most ? y : most; }
  x = mix(sum, most);""",
    "generic teams": """\
  u32 sum = 0;
#pragma omp target teams distribute num_teams(3) reduction(+: sum)
  for (int i = 0; i < 7; i++) {
    u32 inner = $pure(x + i), base = inner;
#pragma omp parallel for reduction(^: inner)
    for (int j = 0; j < 50; j++) inner ^= mix(base, j);
    sum += inner;
  }
  x = sum;""",
    "nested parallel": """\
#pragma omp target map(x)
  {
    u32 sum = 0;
#pragma omp parallel num_threads($threads)
    {
      u32 mine = mix(x, omp_get_thread_num());
#pragma omp parallel
      mine = $pure(mine + omp_get_num_threads() + 8 * omp_get_ancestor_thread_num(1));
#pragma omp atomic
      sum += mine;
    }
    x = sum;
  }""",
    "sequential parallel": """\
#pragma omp target map(x)
  {
    u32 words[40];
#pragma omp parallel for schedule(static, 3)
    for (int i = 0; i < 40; i++) words[i] = $pure(x + i);
    x = $serial(words[x % 40]);
#pragma omp parallel for
    for (int i = 0; i < 40; i++) words[i] += mix(x, i);
    for (u32 word : words) x = mix(x, word);
  }""",
    "barrier": """\
  u32 words[$threads], sum = 0;
#pragma omp target parallel num_threads($threads) map(alloc: words) map(sum)
  {
    words[omp_get_thread_num()] = $pure(x + omp_get_thread_num());
#pragma omp barrier
    u32 next = mix(words[(omp_get_thread_num() + 1) % $threads], omp_get_thread_num());
#pragma omp atomic
    sum += next;
  }
  x = sum;""",
    "control variables": """\
#pragma omp target map(x)
  {
    omp_set_num_threads($threads);
    u32 seen = omp_get_max_threads() + omp_get_num_teams() + omp_get_team_num();
#pragma omp parallel
    if (omp_get_thread_num() == 3) seen = $pure(seen + omp_get_num_threads());
    x = mix($pure(x), seen);
  }""",
    "tasks": """\
#pragma omp target map(x)
  {
    u32 first = 0, second = 0;
#pragma omp task shared(first)
    first = mix(x, $k);
#pragma omp task shared(second)
    second = $pure(x);
#pragma omp taskwait
    x = mix(first, second);
  }""",
    "printf": """\
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 3; i++) printf("device %d %08x\\n", i, $pure(x + i));""",
}
SCHEDULES = ["", "", "schedule(static, 3)", "schedule(static, 5)"]

# Bodies of functions. What the first ones return depends on the mode of the calling kernel.
PURE_FUNCTIONS = [
    "return mix(x, $k + omp_get_level());",
    "return mix(x, $k) + 16 * omp_get_level() + (omp_get_level() == 0 ? omp_get_thread_num() : 7);",
    "return mix(x, table[x % 4]);",
    "u32 local[3] = {x, $k, 5}; return fold(local, 3);",
]
# Only one thread calls these.
SERIAL_FUNCTIONS = [
    "return count(x);",
    "return mix(x, omp_in_parallel() + 2 * omp_get_active_level() + $k);",
    """u32 sum = 0;
#pragma omp parallel for reduction(+: sum)
  for (int i = 0; i < 70; i++) sum += $pure(x + i);
  return sum;""",
    """u32 words[9];
#pragma omp parallel for
  for (int i = 0; i < 9; i++) words[i] = mix(x, i + $k);
  return fold(words, 9);""",
]


@dataclass
class Program:
    features: list[str]
    header: str
    main: str
    # File names without a suffix, and their text.
    objects: dict[str, str]
    members: dict[str, str]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.files = range(self.random.randint(3, 4))
        self.header = [PRELUDE]
        self.pure, self.serial, self.regions = [], [], []
        self.names = 0
        self.device_code = [[self.fill(TWINS)] for _ in self.files]
        self.host_code = [[] for _ in self.files]

    def name(self, stem):
        self.names += 1
        return f"{stem}_{self.names}"

    def any_file(self):
        return self.random.choice(self.files)

    def fill(self, text):
        choose = self.random.choice
        return Template(text).substitute(
            k=f"{self.random.randrange(1, 1 << 20)}u",
            inlining=choose(["", "NOINLINE"]),
            pure=choose(self.pure or [""]),
            serial=choose(self.serial or [""]),
            schedule=choose(SCHEDULES),
            threads=THREADS,
        )

    def define(self, text, file=None):
        self.device_code[self.any_file() if file is None else file].append(self.fill(text))

    def function(self, stem, body, file=None):
        name = self.name(stem)
        self.header.append(f"u32 {name}(u32 x);")
        self.define(f"$inlining u32 {name}(u32 x) {{\n  {body}\n}}", file)
        return name

    def variable(self, kind, initialiser="", suffix=""):
        name = self.name("variable")
        self.header.append(f"extern {kind} {name}{suffix};")
        self.define(f"{kind} {name}{suffix} {initialiser};")
        return name

    def region(self, body, file=None):
        name = self.name("region")
        self.regions.append(name)
        text = self.fill(f"u32 {name}(u32 x) {{\n{body}\n  return x;\n}}")
        self.host_code[self.any_file() if file is None else file].append(text)

    def serial_region(self, statements, before="", after="", clauses="", file=None):
        target = f"#pragma omp target map(x) {clauses}\n  {{ {statements} }}"
        self.region("\n".join(filter(None, [before, target, after])), file)

    def written_variable(self):
        name = self.variable("u32", "= $k")
        self.serial_region(f"{name} += $serial(x);")
        update = f"#pragma omp target update from({name})\n  x = mix(x, {name});"
        self.serial_region(f"x = mix(x, {name});", after=update)

    def updated_variable(self):
        """No kernel writes it, so only its being visible to the host stops it from being folded."""
        name = self.variable("u32", "= {1, 2, $k}", "[3]")
        update = f"  {name}[1] = x;\n#pragma omp target update to({name})"
        self.serial_region(f"x = mix({name}[1], {name}[2]);", before=update)
        self.serial_region(f"x = mix($pure(x), {name}[1]);")

    def twin_statics(self):
        first, second = self.random.sample(self.files, 2)
        other = self.function("count_there", "return count(x);", second)
        self.serial_region(f"x = mix(count(x), {other}(x + 1));", file=first)
        self.serial_region("x = mix(x, counter);", file=second)

    def constructors(self):
        total = self.variable("u32")
        # LLVM can evaluate a constructor at link time, unless it reads something volatile.
        start = self.variable(self.random.choice(["u32", "volatile u32"]), "= $k")
        for file in self.random.sample(self.files, 2):
            kind = self.name("Built")
            constructor = f"{kind}() : value(mix({start}, $k)) {{ {total} += value; }}"
            self.define(f"struct {kind} {{ u32 value; {constructor} }};", file)
            self.define(f"static {kind} built_{kind};", file)
            self.serial_region(f"x = mix(x + {total}, built_{kind}.value++);", file=file)

    def stored_pointer(self):
        name = self.variable("Function")
        self.serial_region(f"{name} = x & 1 ? $serial : $pure;")
        self.serial_region(f"x = {name}(x);")

    def pointer_through_host(self):
        """Nothing on the device links the kernel that takes the address to the one that calls."""
        name, file = self.name("address"), self.any_file()
        self.host_code[file].append(f"static unsigned long {name};")
        self.serial_region(f"{name} = (unsigned long)&$serial;", clauses=f"map({name})", file=file)
        self.serial_region(f"x = ((Function){name})(x);", clauses=f"map({name})", file=file)

    def virtual_call(self):
        storage, file = self.variable("void *", suffix="[2]"), self.any_file()
        kinds = [self.name("Shape"), self.name("Shape")]
        for kind in kinds:
            method = "u32 measure(u32 x) const override { return $serial(x + $k); }"
            self.define(f"struct {kind} : Shape {{ {method} }};", file)
        build = f"if (x & 2) new ({storage}) {kinds[0]}; else new ({storage}) {kinds[1]};"
        self.serial_region(build, file=file)
        self.serial_region(f"x = ((Shape *){storage})->measure(x);")

    def indirect(self):
        name, file = self.name("indirect"), self.any_file()
        definition = self.fill(f"u32 {name}(u32 x) {{ return count(x + $k); }}")
        self.host_code[file] += [
            "#pragma omp begin declare target indirect",
            definition,
            "#pragma omp end declare target",
        ]
        self.serial_region(
            "x = ((Function)ON_DEVICE((void *)address))(x);",
            before=f"  unsigned long address = (unsigned long)&{name};",
            file=file,
        )
        self.serial_region("x = mix(x, counter);", file=file)

    def team_memory(self):
        tile, file = self.name("tile"), self.any_file()
        # Hidden, so the host does not look it up. If it were static, clang would put its address
        # in an initialiser, which ptxas refuses.
        attributes = '[[clang::loader_uninitialized, gnu::visibility("hidden")]]'
        self.define(f"{attributes} u32 {tile}[16];", file)
        self.define(f"#pragma omp allocate({tile}) allocator(omp_pteam_mem_alloc)", file)
        write = self.function("write", f"return {tile}[x % 16] = mix(x, $k);", file)
        read = self.function("read", f"return {tile}[x % 16];", file)
        loop = f"for (int i = 0; i < 16; i++) {write}(x / 32 * 16 + i);"
        self.serial_region(f"{loop} x = {read}(x);")
        self.serial_region(f"\n#pragma omp parallel for\n  {loop} x = {read}(x);")

    def shared_address(self):
        """One kernel stores the address of a file's static variable, and another writes there."""
        name, file = self.variable("u32 *"), self.any_file()
        self.serial_region(f"{name} = &counter; x = count(x);", file=file)
        self.serial_region(f"x = *{name} += x;")

    def generate(self):
        self.header.append("u32 fold(const u32 *words, int size);")
        self.define(
            "$inlining u32 fold(const u32 *words, int size) {\n"
            "  u32 x = 0; while (size--) x = mix(x, words[size]); return x;\n}"
        )
        self.pure = [self.function("pure", body) for body in PURE_FUNCTIONS]
        self.serial = [self.function("serial", body) for body in SERIAL_FUNCTIONS]
        scenarios = [
            self.written_variable,
            self.updated_variable,
            self.twin_statics,
            self.constructors,
            self.stored_pointer,
            self.pointer_through_host,
            self.virtual_call,
            self.indirect,
            self.team_memory,
            self.shared_address,
        ]
        choices = {scenario.__name__.replace("_", " "): scenario for scenario in scenarios}
        choices |= {name: lambda body=body: self.region(body) for name, body in KERNELS.items()}
        features = []
        for feature in self.random.sample(list(choices), len(choices)):
            if len(self.regions) >= FEWEST_REGIONS:
                break
            features.append(feature)
            choices[feature]()
        return self.program(features)

    def program(self, features):
        header = [*self.header, "#pragma omp end declare target"]
        header += [f"u32 {name}(u32 x);" for name in self.regions]
        header += [f"void anchor_{file}();" for file in self.files]
        # A member that the host does not need would run its constructors only on the device.
        main = ['#include "program.h"', "int main() {"]
        main += [f"  anchor_{file}();" for file in self.files]
        for number, name in enumerate(self.regions * ROUNDS):
            start = self.random.randrange(1 << 30)
            main.append(f'  printf("{number:02} {name} %08x\\n", {name}({start}));')
        texts = {}
        for file in self.files:
            lines = ['#include "program.h"', "#pragma omp begin declare target"]
            lines += [*self.device_code[file], "#pragma omp end declare target"]
            lines += [*self.host_code[file], f"void anchor_{file}() {{}}", ""]
            texts[f"file{file}"] = "\n".join(lines)
        members = {"file0": texts.pop("file0")}
        return Program(
            features, "\n".join([*header, ""]), "\n".join([*main, "}", ""]), texts, members
        )


def generate(seed):
    return Generator(seed).generate()
