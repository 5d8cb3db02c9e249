"""Usage: random_links.py FORMAT SEED...

Makes small random links in the current directory with $LINKER, changes each a step at a time, and
checks two properties after every step:

- The image holds the definition that -y names, and no other.
- The link gives the same with the cache as without it.

Every definition carries a mark of its own, a 32-bit constant. A function computes with its mark,
and a variable starts with it.
"""

import copy
import os
import random
import re
import struct
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from elf import defined_symbols

# The kinds of object that a link in each format draws from.
FORMATS = {
    "cubin": ["cubin"],
    "ptx": ["ptx"],
    "bitcode": ["bc"],
    "mixed": ["cubin", "ptx", "bc"],
    "nvcc": ["nvcc"],
    "amdgpu-object": ["amdgpu"],
    "amdgpu-bitcode": ["amdgpu-bc"],
    "amdgpu-mixed": ["amdgpu", "amdgpu-bc"],
    "spirv": ["spv"],
}
NVPTX = ["clang", "--target=nvptx64-nvidia-cuda", "-march=sm_90", "-w", "-O1", "-x", "c"]
NVPTX += [f"--cuda-path={os.environ['CUDA_PATH']}", "-DKERNEL=__attribute__((nvptx_kernel))"]
AMDGPU = ["clang", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O1", "-x", "c"]
AMDGPU += ['-DKERNEL=__attribute__((amdgpu_kernel, visibility("protected")))']
COMPILERS = {
    "cubin": [*NVPTX, "-c"],
    "ptx": [*NVPTX, "-S"],
    "bc": [*NVPTX, "-flto", "-c"],
    "nvcc": ["nvcc", "-arch=sm_90", "-w", "-x", "cu", "-dc"],
    "amdgpu": [*AMDGPU, "-c"],
    "amdgpu-bc": [*AMDGPU, "-flto", "-c"],
    "spv": ["clang", "--target=spirv64", "-x", "cl", "-cl-std=CL2.0", "-O1", "-c"],
}
PLAIN_PRELUDE = "#define DEVICE\n#define GLOBAL\n"
PRELUDES = {
    "nvcc": "#define KERNEL __global__\n#define DEVICE __device__\n#define GLOBAL\n",
    "spv": "#define KERNEL kernel\n#define DEVICE\n#define GLOBAL global\n",
}
# These compilers ignore the attribute `weak`.
STRONG_ONLY = ["nvcc", "spirv"]

# A mangled name is no promise that all its definitions are alike.
FUNCTIONS = ["first", "second", "_Z5thirdi", "_Z6fourthi"]
VARIABLES = ["level", "_ZN5space5depthE", "tentative"]
SYMBOLS = FUNCTIONS + VARIABLES
FILE_COUNT = 5
# A change may leave a symbol with no definition, or with two. Any other failure is a fault.
FAIR_REFUSAL = re.compile("undefined symbol|duplicate symbol")


class Wrong(Exception):
    pass


@dataclass
class Definition:
    binding: str
    mark: int


@dataclass
class File:
    """Each has an anchor, a function that no other defines, by which a member is extracted."""

    number: int
    kind: str
    definitions: dict[str, Definition] = field(default_factory=dict)
    anchors_called: list[int] = field(default_factory=list)

    @property
    def name(self):
        return f"file{self.number}.o"

    def source(self):
        lines = [self.declaration(symbol) for symbol in SYMBOLS]
        lines += [f"DEVICE int anchor{number}(int x);" for number in self.anchors_called]
        calls = "".join(f" + anchor{number}(x)" for number in self.anchors_called)
        lines.append(f"DEVICE int anchor{self.number}(int x) {{ return x{calls}; }}")
        if self.number == 0:
            uses = [f"*p = {symbol}(*p);" for symbol in ["anchor0", *FUNCTIONS]]
            uses += [f"*p = {symbol};" for symbol in VARIABLES]
            lines += ["KERNEL void entry(volatile GLOBAL int *p) {", *uses, "}"]
        if self.kind == "nvcc":
            lines = ['extern "C" {', *lines, "}"]
        return PRELUDES.get(self.kind, PLAIN_PRELUDE) + "\n".join(lines) + "\n"

    def declaration(self, symbol):
        is_function = symbol in FUNCTIONS
        head = f"int {symbol}(int x)" if is_function else f"GLOBAL int {symbol}"
        definition = self.definitions.get(symbol)
        if definition is None:
            return f"extern DEVICE {head};"
        if definition.binding == "common":
            return f"__attribute__((common)) {head};"
        attribute = "__attribute__((weak))" if definition.binding == "weak" else "DEVICE"
        if is_function:
            return f"{attribute} {head} {{ return x ^ {definition.mark:#x}; }}"
        return f"{attribute} {head} = {definition.mark:#x};"


@dataclass
class Link:
    files: list[File]
    # Each archive's members, by number.
    archives: dict[str, list[int]]
    # Objects and archives, in order.
    inputs: list[str]
    options: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, form, seed):
        self.form = form
        self.random = random.Random(f"{form} {seed}")
        self.directory = Path(f"{form}-{seed}").absolute()
        self.directory.mkdir()
        self.on_disk = {}

    def define(self, file, symbol, may_be_strong):
        """The kernel's file has nothing strong, which its compiler would bind before the link."""
        bindings = ["weak"] * 3
        if symbol == "tentative":
            bindings += ["common"] * 2
        if may_be_strong and file.number != 0:
            bindings += ["strong"]
        binding = "strong" if self.form in STRONG_ONLY else self.random.choice(bindings)
        mark = self.random.randrange(0x50000000, 0x70000000)
        file.definitions[symbol] = Definition(binding, 0 if binding == "common" else mark)
        return binding

    def definers(self, files):
        return files[1:] if self.form in STRONG_ONLY else files

    def define_at_random(self, files):
        for symbol in SYMBOLS:
            has_strong = False
            for file in self.random.sample(self.definers(files), self.random.randint(2, 4)):
                has_strong |= self.define(file, symbol, not has_strong) == "strong"
        for file in files:
            later = range(max(file.number + 1, 2), FILE_COUNT)
            file.anchors_called = [number for number in later if self.random.random() < 0.3]

    def define_in_pairs(self, files):
        """spirv-link takes no two definitions of a name, so two files define each half of them."""
        symbols = self.random.sample(SYMBOLS, len(SYMBOLS))
        for file in self.definers(files):
            for symbol in symbols[file.number % 2 :: 2]:
                self.define(file, symbol, may_be_strong=True)

    def first_link(self):
        """File 0 has the kernel. It and file 1 are objects, and the others archive members."""
        files = [File(n, self.random.choice(FORMATS[self.form])) for n in range(FILE_COUNT)]
        if self.form == "spirv":
            self.define_in_pairs(files)
        else:
            self.define_at_random(files)
        members = self.random.sample(range(2, FILE_COUNT), FILE_COUNT - 2)
        archives = {"liba.a": members[:1], "libb.a": members[1:]}
        inputs = [files[0].name, files[1].name, *archives]
        self.random.shuffle(inputs)
        if self.form == "spirv":
            # Or a member might be extracted for what file 1 then defines too.
            inputs.sort(key=lambda name: name != files[1].name)
        options = ["--allow-multiple-definition"] if self.form == "nvcc" else []
        return Link(files, archives, inputs, options)

    # Changes. Each alters a link in one way.

    def edit_a_file(self, link):
        file = self.random.choice(self.definers(link.files))
        symbols = list(file.definitions) if self.form == "spirv" else SYMBOLS
        self.define(file, self.random.choice(symbols), may_be_strong=True)

    def move_an_input(self, link):
        moved = link.inputs.pop(self.random.randrange(len(link.inputs)))
        link.inputs.insert(self.random.choice([0, len(link.inputs)]), moved)

    def reverse_an_archive(self, link):
        link.archives["libb.a"].reverse()

    def add_or_remove_an_input(self, link):
        name = self.random.choice([*(file.name for file in link.files[1:]), *link.archives])
        if name in link.inputs:
            link.inputs.remove(name)
        else:
            link.inputs.insert(self.random.randint(0, len(link.inputs)), name)

    def toggle_an_option(self, link):
        options = ["--whole-archive", "--undefined=anchor4"]
        if self.form != "spirv":
            options += ["--allow-multiple-definition", "--lto-O0", "--lto-partitions=1000"]
        option = self.random.choice(options)
        if option in link.options:
            link.options.remove(option)
        else:
            link.options.append(option)

    def run(self, *command):
        return subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, check=False
        )

    def make(self, name, recipe, command):
        """Leaves alone a file whose recipe has not changed, as a build would."""
        if self.on_disk.get(name) == recipe:
            return
        (self.directory / name).unlink(missing_ok=True)
        done = self.run(*command)
        if done.returncode != 0:
            raise Wrong(f"cannot make {name}: {done.stderr}")
        self.on_disk[name] = recipe

    def write(self, link):
        for file in link.files:
            source = f"file{file.number}.c"
            (self.directory / source).write_text(file.source())
            self.make(file.name, file.source(), [*COMPILERS[file.kind], source, "-o", file.name])
        for name, numbers in link.archives.items():
            members = [link.files[number] for number in numbers]
            recipe = [member.source() for member in members]
            self.make(name, recipe, ["llvm-ar", "qcS", name, *(member.name for member in members)])

    def invoke(self, link, *options):
        """The image, or None if the link is refused, and what the linker printed."""
        output = self.directory / "image"
        output.unlink(missing_ok=True)
        traces = [f"--trace-symbol={symbol}" for symbol in SYMBOLS]
        arguments = [*options, *link.options, *link.inputs, *traces, "-o", output.name]
        done = self.run(os.environ["LINKER"], *arguments)
        if done.returncode == 0:
            return output.read_bytes(), done.stdout + done.stderr
        if done.returncode != 1 or not FAIR_REFUSAL.search(done.stderr):
            raise Wrong(f"exit {done.returncode}: {done.stderr}")
        return None, done.stderr

    def check(self, link):
        """Says whether the link gave an image."""
        self.write(link)
        image, printed = self.invoke(link)
        if image != self.invoke(link, "--no-cache")[0]:
            raise Wrong("the result with the cache differs from the one without")
        if image is None:
            return False
        for symbol in SYMBOLS:
            self.check_definition(link, image, symbol, printed)
        return True

    def check_definition(self, link, image, symbol, printed):
        pattern = rf"file(\d+)\.o\)?: definition of {symbol}$"
        winners = re.findall(pattern, printed, flags=re.MULTILINE)
        if len(winners) != 1:
            raise Wrong(f"-y names {len(winners)} definitions of {symbol}:\n{printed}")
        winner = link.files[int(winners[0])]
        if self.form == "spirv":
            named, in_use = None, image
        else:
            # A loser may stay in a section that it shares, but no symbol of code covers it.
            symbols = list(defined_symbols(image))
            named = next((found.contents for found in symbols if found.name == symbol), None)
            in_use = b"".join(found.contents for found in symbols if found.is_function)
            in_use += named or b""
        wanted = winner.definitions[symbol].mark
        if struct.pack("<I", wanted) not in (named or in_use):
            raise Wrong(f"the image lacks {symbol} of {winner.name}, which -y names")
        for file in link.files:
            other = file.definitions.get(symbol)
            if other is None or other.mark in (0, wanted):
                continue
            if struct.pack("<I", other.mark) in in_use:
                raise Wrong(f"the image has {symbol} of {file.name}, but -y names {winner.name}")

    def explore(self):
        """Gives the number of images checked. A change that spoils the link is taken back."""
        changes = [self.edit_a_file, self.edit_a_file, self.move_an_input, self.reverse_an_archive]
        changes += [self.add_or_remove_an_input, self.toggle_an_option]
        self.random.shuffle(changes)
        link = changed = self.first_link()
        try:
            if not self.check(link):
                raise Wrong("the first link is valid, and was refused")
            images = 1
            for change in changes:
                changed = copy.deepcopy(link)
                change(changed)
                if self.check(changed):
                    link = changed
                    images += 1
        except Wrong as wrong:
            sys.exit(f"{self.directory.name}: {wrong}\n{describe(changed)}")
        return images


def describe(link):
    lines = [" ".join(["  link:", *link.options, *link.inputs]), f"  members: {link.archives}"]
    for file in link.files:
        definitions = [f"{it.binding} {symbol}" for symbol, it in file.definitions.items()]
        calls = [f"calls anchor{number}" for number in file.anchors_called]
        lines.append(f"  {file.name} ({file.kind}): {', '.join(definitions + calls)}")
    return "\n".join(lines)


def main():
    if len(sys.argv) < 3 or sys.argv[1] not in FORMATS:
        sys.exit(f"{__doc__}\nFormats: {', '.join(FORMATS)}")
    for seed in sys.argv[2:]:
        print(f"{sys.argv[1]} {seed}: {Trial(sys.argv[1], seed).explore()} images are right")


if __name__ == "__main__":
    main()
