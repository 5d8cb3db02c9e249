"""Writes seeded C++ programs that compute the same on a GPU and on the host.

A program is a header, some files with kernels, and some archive members. Every function stirs a
word `x` and folds into it the results of a few operations. Those read and write whatever dividing
a program could get wrong, so a fault changes the word that some kernel stores.

Kernels run on one thread, one after another. Variables keep their values between launches. Shared
memory does not, so an operation writes it before it reads it.
"""

import random
from dataclasses import dataclass, field

# The share of programs that have each feature.
FEATURES = {
    "aliases": 0.4,
    "archive": 0.5,
    "assembly": 0.35,
    "bounds": 0.6,
    "constructors": 0.4,
    "cycle": 0.3,
    "function identity": 0.4,
    "hidden": 0.4,
    "pointers": 0.7,
    "recursion": 0.5,
    "shared memory": 0.6,
    "twins": 0.5,
    "weak": 0.6,
    "whole-program vtables": 0.3,
}
# The share of kernels that call through pointers. At 1, so do the functions that they call.
INDIRECT_SHARES = [0, 0, 0.2, 0.2, 1]
# Threads in a block, and blocks on a multiprocessor. These leave 255, 128, 80 and 64 registers.
LAUNCH_BOUNDS = [(128, 1), (512, 1), (256, 3), (1024, 1)]
INLINE_GROUPS = 3
FUNCTIONS_IN_A_FILE = 4
ROUNDS = 2

PRELUDE = """\
#pragma once
typedef unsigned u32;
typedef u32 (*Function)(u32);
#define NOINLINE __attribute__((noinline))
#define HIDDEN __attribute__((visibility("hidden")))
#define WEAK __attribute__((weak))
#ifdef __AMDGPU__
#define KERNEL extern "C" __attribute__((amdgpu_kernel, visibility("protected")))
#define AT_MOST(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#elif defined __NVPTX__
#define KERNEL extern "C" __attribute__((nvptx_kernel, visibility("default")))
#endif
#ifdef KERNEL
#define IN_SHARED __attribute__((address_space(3)))
#define SHARED IN_SHARED __attribute__((loader_uninitialized))
#define CONSTANT __attribute__((address_space(4)))
#define TAKE_TICKET(result, name) \\
  asm volatile("atom.global.add.u32 %0, [" #name "], 1;" : "=r"(result) : : "memory")
#else
#define KERNEL extern "C"
#define AT_MOST(threads)
#define IN_SHARED
#define SHARED
#define CONSTANT
#define TAKE_TICKET(result, name) result = name++
#endif
inline void *operator new(unsigned long, void *place) { return place; }
struct Large { u32 words[7]; char tail; };
struct Node { Node *next; u32 value; };
struct Shape { virtual u32 measure(u32 x) const { return x + 1; } };
extern IN_SHARED u32 dynamic_tile[];
inline u32 constructor_order = 1;
inline const u32 *last_constant;
inline u32 *last_variable;
inline Function last_function, stored_function, stored_reader;
inline const Shape *stored_shape;
inline void *shape_storage[2];
"""


@dataclass
class Program:
    features: list[str]
    header: str = ""
    # File names without a suffix, in the order of the link, and their text.
    objects: dict[str, str] = field(default_factory=dict)
    members: dict[str, str] = field(default_factory=dict)
    launches: list[str] = field(default_factory=list)
    launch_bounds: dict[str, tuple[int, int]] = field(default_factory=dict)

    def host_main(self):
        """Prints each launch's kernel and result. A kernel starts from the launch's number."""
        kernels = sorted(set(self.launches))
        lines = ['extern "C" int printf(const char *, ...);', "unsigned dynamic_tile[16];"]
        lines += [f'extern "C" void {kernel}(unsigned *);' for kernel in kernels]
        lines += ["int main() {", "  unsigned word;"]
        for number, kernel in enumerate(self.launches):
            lines.append(f'  word = {number}; {kernel}(&word); printf("{kernel} %08x\\n", word);')
        return "\n".join([*lines, "}", ""])


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.features = [name for name, share in FEATURES.items() if self.chance(share)]
        self.indirect_share = self.random.choice(INDIRECT_SHARES)
        member_count = self.random.randint(1, 2) if self.has("archive") else 0
        self.files = range(member_count + self.random.randint(3, 5))
        self.members = self.files[:member_count]
        self.objects = self.files[member_count:]
        self.program = Program([*self.features, f"indirect calls in {self.indirect_share:.0%}"])
        self.header = [PRELUDE]
        # The file being written, and the functions so far, which are all that a new one may call.
        self.file = 0
        self.visible_functions = []
        self.static_functions = []

    def has(self, feature):
        return feature in self.features

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def word(self):
        return f"0x{self.random.getrandbits(32):08x}u"

    def words(self, count):
        return "{" + ", ".join(self.word() for _ in range(count)) + "}"

    def any_file(self):
        return self.random.choice(self.files)

    def next_object(self):
        return self.file + 1 if self.file + 1 in self.objects else self.objects[0]

    def any_group(self):
        return self.random.randrange(INLINE_GROUPS)

    def stir(self, steps):
        """Statements that only compute. None of them loses a bit of `x`."""
        statements = []
        for _ in range(steps):
            shift = self.random.randint(3, 19)
            odd = self.random.getrandbits(32) | 1
            statements.append(
                self.pick(
                    f"x = (x ^ x >> {shift}) * {odd}u;",
                    f"x = (x << {shift} | x >> {32 - shift}) + {self.word()};",
                    f"x ^= x >> {shift}; x += x << {shift % 7 + 1};",
                )
            )
        return "\n  ".join(statements)

    # Operations. Each gives statements that fold something into `x`.

    def access(self, variable):
        """Reads and writes come apart, so that some kernels see a variable only one way."""
        return self.pick(
            f"x += {variable};",
            f"x ^= {variable};",
            f"{variable} = x;",
            f"x += {variable}++;",
        )

    def use_variable(self):
        return self.access(
            self.pick(
                "state",
                "kept",
                f"visible{self.any_file()}",
                f"hidden{self.any_file()}",
                f"inline{self.any_group()}",
                f"local_static{self.any_group()}()",
                f"array{self.any_file()}[x % 4]",
            )
        )

    def use_flag(self):
        """LLVM shrinks a variable that is only ever given one value."""
        return self.pick("x += flag;", "flag = 77;")

    def use_own_static(self):
        return f"static u32 calls = {self.word()}; calls += x; x ^= calls >> 3;"

    def read_constant(self):
        table = self.pick("never_written", "bank", self.constant_table())
        return f"x += {table}[x % 4];"

    def constant_table(self):
        return self.pick("static_table", "inline_table0", f"table{self.files[-1]}")

    def call_function(self):
        functions = self.visible_functions + self.static_functions
        return f"x += {self.random.choice(functions)}(x);"

    def leaf(self):
        """A function that calls through no pointer, so that calling it through one is safe."""
        group = self.any_group()
        return self.pick(
            "helper", f"leaf{self.any_file()}", f"counted{group}", f"mixed{group}<{group % 2}>"
        )

    def call_leaf(self):
        return f"x += {self.leaf()}(x);"

    def pass_structure(self):
        return "x += scale(Large{{x, 2, x >> 3}, 1}, x).words[x % 7];"

    def compare_constant_address(self):
        table = self.constant_table()
        return (
            f"if (last_constant) x += last_constant[1] + (last_constant == {table});"
            f" last_constant = {table};"
        )

    def use_pointer(self):
        target = self.pick("state", f"hidden{self.any_file()}", f"inline{self.any_group()}")
        return self.pick(
            self.access("(*pointers[x % 3])"),
            self.access(f"(*inner{self.any_file()})"),
            f"if (last_variable) x += ++*last_variable; last_variable = &{target};",
        )

    def walk_cycle(self):
        start = self.random.choice(self.objects)
        return (
            f"Node *node = &node{start}; for (u32 i = x % 8; i; i--) node = node->next;"
            " x += node->value++;"
        )

    def compare_function_address(self):
        function = self.pick("helper", f"leaf{self.files[-1]}", "counted0")
        return f"Function f = {function}; x += last_function == f; last_function = f;"

    def recurse(self):
        return self.pick("x += descend(x, x % 4);", f"x += bounce{self.any_file()}(x, x % 5);")

    def use_shared_memory(self):
        file = self.any_file()
        return self.pick(
            f"fill_tile{file}(x); x += read_tile{file}(x >> 4);",
            f"fill(common_tile, x); x += read_common_tile{file}(x >> 4);",
            f"fill(dynamic_tile, x); x += read_dynamic_tile{file}(x >> 4);",
            "static SHARED u32 own[4]; fill(own, x); x += own[x >> 4 & 3];",
        )

    def use_weak(self):
        return self.pick("x += weak_c(x);", "x += weak_cxx(x);", self.access("weak_variable"))

    def call_alias(self):
        if self.file in self.members:
            return self.call_leaf()
        return f"x += {self.pick('alias', 'aliasee')}{self.file}(x);"

    def use_assembly(self):
        name = f"tickets{self.file}"
        return self.pick(f"u32 ticket; TAKE_TICKET(ticket, {name}); x += ticket;", f"x += {name};")

    def read_constructed(self):
        return f"x += {self.pick('constructor_order', f'seen{self.random.choice(self.objects)}')};"

    def store_callee(self):
        """What another kernel will call. This one need not call indirectly itself."""
        stores = [
            f"stored_function = {self.leaf()};",
            f"stored_shape = &shape{self.any_group()};",
            "stored_shape = new (shape_storage) OwnShape(x);",
        ]
        if self.has("shared memory"):
            stores.append(f"stored_reader = read_common_tile{self.any_file()};")
        return self.random.choice(stores)

    def call_indirectly(self):
        calls = [
            "if (stored_function) x += stored_function(x);",
            "if (stored_shape) x += stored_shape->measure(x);",
            f"x += callees{self.any_file()}[x % 3](x);",
        ]
        if self.has("shared memory"):
            calls.append("fill(common_tile, x); if (stored_reader) x += stored_reader(x >> 4);")
        return self.random.choice(calls)

    def operation(self):
        operations = [self.use_variable] * 4 + [self.call_function] * 2
        operations += [self.call_leaf, self.use_flag, self.use_own_static, self.read_constant]
        operations += [self.pass_structure, self.compare_constant_address]
        optional = {
            "aliases": self.call_alias,
            "assembly": self.use_assembly,
            "constructors": self.read_constructed,
            "cycle": self.walk_cycle,
            "function identity": self.compare_function_address,
            "pointers": self.use_pointer,
            "recursion": self.recurse,
            "shared memory": self.use_shared_memory,
            "weak": self.use_weak,
        }
        operations += [make for feature, make in optional.items() if self.has(feature)]
        if self.indirect_share > 0:
            operations += [self.store_callee] * 2
        if self.indirect_share == 1:
            operations += [self.call_indirectly]
        return self.random.choice(operations)()

    def body(self, operations, steps, live_count):
        """Some values stay in registers across all the calls, where a callee could spoil them."""
        lines = [f"u32 live{i} = x; {self.stir(1)}" for i in range(live_count)]
        for operation in operations:
            lines += [self.stir(steps), f"{{ {operation} }}"]
        lines += [f"x = x * 31 + (live{i} ^ x >> 9);" for i in range(live_count)]
        return "".join(f"  {line}\n" for line in lines)

    # Definitions. Each gives lines of the present file, and declares in the header what it shares.

    def share(self, declaration, definition):
        self.header.append(f"extern {declaration};")
        return f"{declaration} {definition}"

    def inline_definitions(self):
        for group in range(INLINE_GROUPS):
            yield f"inline u32 inline{group} = {self.word()};"
            yield f"inline constexpr u32 inline_table{group}[4] = {self.words(4)};"
            yield f"inline u32 &local_static{group}() {{"
            yield f"  static u32 value = {self.word()}; return value;\n}}"
            yield f"NOINLINE inline u32 counted{group}(u32 x) {{"
            yield f"  static u32 calls; x += ++calls + inline{group}; {self.stir(self.pick(1, 12))}"
            yield f"  return x + inline_table{group}[x % 4];\n}}"
            yield f"template <int N> NOINLINE u32 mixed{group}(u32 x) {{"
            yield f"  {self.stir(self.pick(1, 8))} return x + N;\n}}"
            yield f"struct Shape{group} : Shape {{ u32 measure(u32 x) const override {{"
            yield f"  {self.stir(2)} return x + inline{group}++;\n}} }};"
            yield f"inline constexpr Shape{group} shape{group};"
        yield "extern IN_SHARED u32 common_tile[4];"
        yield "inline void fill(IN_SHARED u32 *tile, u32 x) {"
        yield "  for (u32 i = 0; i < 4; i++) tile[i] = x * (2 * i + 3);\n}"

    def basic_definitions(self):
        """The statics have the same names in every file."""
        file = self.file
        yield f"static u32 state = {self.word()}, flag, never_written[4] = {self.words(4)};"
        yield f"__attribute__((used)) static u32 kept = {self.word()};"
        yield f"static const u32 static_table[4] = {self.words(4)};"
        yield f"static const CONSTANT u32 bank[4] = {self.words(4)};"
        yield self.share(f"u32 visible{file}", f"= {self.word()};")
        yield self.share(f"HIDDEN u32 hidden{file}", f"= {self.word()};")
        yield self.share(f"u32 array{file}[4]", f"= {self.words(4)};")
        yield self.share(f"const u32 table{file}[4]", f"= {self.words(4)};")
        yield "NOINLINE static u32 helper(u32 x) {"
        yield f"  x += state++; {self.stir(self.pick(1, 16))} return x;\n}}"
        yield self.share(f"NOINLINE u32 leaf{file}(u32 x)", "{ return helper(x) + bank[x % 4]; }")
        yield "NOINLINE static Large scale(Large large, u32 x) {"
        yield f"  for (u32 i = 0; i < 7; i++) large.words[i] += x * (i + {file}) + large.tail;"
        yield "  return large;\n}"

    def pointer_definitions(self):
        yield f"static u32 *pointers[] = {{&state, &visible{self.any_file()}, &inline0}};"
        yield self.share(f"u32 *inner{self.file}", f"= &array{self.any_file()}[2];")

    def indirect_definitions(self):
        callees = ", ".join(self.leaf() for _ in range(3))
        yield self.share(f"const Function callees{self.file}[3]", f"= {{{callees}}};")
        yield "namespace { struct OwnShape : Shape {"
        yield "  u32 size; OwnShape(u32 size) : size(size) {}"
        yield f"  u32 measure(u32 x) const override {{ {self.stir(1)} return x + size + state++; }}"
        yield "}; }"

    def recursive_definitions(self):
        yield "NOINLINE static u32 descend(u32 x, u32 depth) {"
        yield "  if (!depth) return x;"
        yield "  x = descend(x * 3 + 1, depth - 1); return x ^ descend(x + 7, depth / 2) * 5;\n}"
        callee = f"bounce{self.any_file()}(x + {self.word()}, depth - 1)"
        yield self.share(
            f"NOINLINE u32 bounce{self.file}(u32 x, u32 depth)",
            f"{{ if (!depth) return x; x ^= {callee} >> 1; return x * 9 + state; }}",
        )

    def shared_memory_definitions(self):
        file = self.file
        if file == self.objects[0]:
            yield "SHARED u32 common_tile[4];"
        yield "static SHARED u32 tile[4];"
        yield self.share(f"NOINLINE void fill_tile{file}(u32 x)", "{ fill(tile, x); }")
        for tile in ["tile", "common_tile", "dynamic_tile"]:
            declaration = f"NOINLINE u32 read_{tile}{file}(u32 x)"
            yield self.share(declaration, f"{{ return {tile}[x % 4] + {self.word()}; }}")

    def weak_definitions(self):
        """Members come last on the line, so they never win, whichever of them are extracted."""
        definitions = {
            'extern "C" {} u32 weak_c(u32 x)': f"{{ return x ^ {self.word()}; }}",
            "{} u32 weak_cxx(u32 x)": f"{{ {self.stir(self.pick(1, 10))} return x; }}",
            "{} u32 weak_variable": f"= {self.word()};",
        }
        is_last = self.file == self.objects[-1]
        for declaration, definition in definitions.items():
            if is_last and self.chance(0.25):
                yield f"{declaration.format('')} {definition}"
            elif is_last or self.chance(0.6):
                yield f"{declaration.format('WEAK')} {definition}"

    def alias_definitions(self):
        file = self.file
        self.header.append(f'extern "C" u32 alias{file}(u32);')
        yield f'extern "C" NOINLINE u32 aliasee{file}(u32 x) {{ return x ^ state++; }}'
        yield f'extern "C" u32 alias{file}(u32) __attribute__((alias("aliasee{file}")));'

    def assembly_definitions(self):
        name = f"tickets{self.file}"
        yield f'__attribute__((used)) static u32 {name} asm("{name}") = {self.word()};'

    def constructor_definitions(self):
        """No two have one priority, and those without a priority only read."""
        priority = 200 + self.random.randrange(50) * len(self.files) + self.file
        order = self.pick("constructor_order", "*(volatile u32 *)&constructor_order")
        yield f"__attribute__((constructor({priority}))) static void construct() {{"
        yield f"  {order} = constructor_order * 31 + {self.file};"
        yield f"  state += inline{self.any_group()}++;\n}}"
        yield self.share(f"u32 seen{self.file}", f"= constructor_order ^ {self.word()};")

    def cycle_definitions(self):
        """The cycle runs through the files, since LLVM cannot compile one within a file."""
        following = f"&node{self.next_object()}"
        yield self.share(f"Node node{self.file}", f"= {{{following}, {self.word()}}};")

    def functions(self):
        for number in range(FUNCTIONS_IN_A_FILE):
            operations = [self.operation() for _ in range(self.random.randint(1, 3))]
            body = self.body(operations, self.pick(1, 4), self.pick(0, 0, 6))
            definition = f"{{\n{body}  return x;\n}}"
            attribute = self.pick("NOINLINE ", "NOINLINE ", "")
            if self.chance(0.4):
                yield f"{attribute}static u32 step{number}(u32 x) {definition}"
                self.static_functions.append(f"step{number}")
            else:
                name = f"step{self.file}_{number}"
                yield self.share(f"{attribute}u32 {name}(u32 x)", definition)
                self.visible_functions.append(name)

    def kernel(self, name, body):
        self.program.launches.append(name)
        return f"KERNEL void {name}(u32 *word) {{\n  u32 x = *word;\n{body}  *word = x;\n}}"

    def kernels(self):
        for number in range(self.random.randint(2, 4)):
            name = f"kernel{self.file}_{number}"
            operations = [self.operation() for _ in range(self.random.randint(3, 7))]
            if self.has("aliases") and number == 0:
                # nvlink 13.0 fails with "reference to deleted symbol" if a function is called and
                # its alias is not. Within a file, LLVM would call the function instead.
                operations.append(f"x += alias{self.next_object()}(x);")
            if self.chance(self.indirect_share):
                operations += [self.call_indirectly(), self.call_indirectly()]
                self.random.shuffle(operations)
            if self.has("bounds") and self.chance(0.4):
                self.program.launch_bounds[name] = self.random.choice(LAUNCH_BOUNDS)
            yield self.kernel(name, self.body(operations, self.pick(2, 10), self.pick(0, 8, 24)))
        if self.has("twins"):
            # Alike but for their names and for whose statics they use.
            yield self.kernel(f"twin{self.file}", "  x += state++ + never_written[x % 4];\n")

    def source(self, file):
        self.file = file
        self.static_functions = ["helper"]
        optional = {
            "assembly": self.assembly_definitions,
            "pointers": self.pointer_definitions,
            "recursion": self.recursive_definitions,
            "shared memory": self.shared_memory_definitions,
            "weak": self.weak_definitions,
        }
        if file in self.objects:
            optional["aliases"] = self.alias_definitions
            optional["constructors"] = self.constructor_definitions
            optional["cycle"] = self.cycle_definitions
        lines = ['#include "program.h"', *self.basic_definitions()]
        for feature, definitions in optional.items():
            if self.has(feature):
                lines += definitions()
        if self.indirect_share > 0:
            lines += self.indirect_definitions()
        lines += self.functions()
        if file in self.objects:
            lines += self.kernels()
        return "\n".join(lines) + "\n"

    def generate(self):
        program = self.program
        self.header += self.inline_definitions()
        self.header.append('extern "C" u32 weak_c(u32);')
        self.header.append("u32 weak_cxx(u32);\nextern u32 weak_variable;")
        for file in self.members:
            program.members[f"member{file}"] = self.source(file)
        for file in self.objects:
            program.objects[f"file{file}"] = self.source(file)
        if self.members:
            program.members["unneeded"] = (
                '#include "program.h"\nu32 nowhere();\n'
                "KERNEL void unneeded(u32 *word) { *word = nowhere(); }\n"
            )
        program.launches *= ROUNDS
        self.random.shuffle(program.launches)
        program.header = "\n".join(self.header) + "\n"
        return program


def generate(seed):
    return Generator(seed).generate()
