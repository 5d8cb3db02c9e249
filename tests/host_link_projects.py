"""Links random projects through us and by nvcc's own route, and compares the programs.

usage: host_link_projects.py SETUP SEEDS, in the directory that testdata/host-link/lib.sh prepares.

nvcc's route is `nvcc -dlink` of every nvcc object, then the real linker. Where an nvcc member and
another file define the same host function, the device link gets the member only if the linker alone
takes it. We may leave out members that do nothing; all else must be the same.
"""

import functools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOP = Path.cwd()
RUNTIME = TOP / "libcudart-stub.so"
LINKERS = ["bfd", "gold", "lld", "mold"]
ONE, BOTH = (90,), (80, 90)

# Our spelling, then nvcc's.
OPTIONS = [
    ([], []),
    (["-Wl,-dlto"], ["-dlto"]),
    (["-Wl,-dlto,-maxrregcount=48"], ["-dlto", "-maxrregcount=48"]),
    (["-Wl,--dlto,-Xptxas,-maxrregcount=64"], ["-dlto", "-Xptxas", "-maxrregcount=64"]),
    (["-Wl,-Xfatbin=-compress-all"], ["-Xfatbin", "-compress-all"]),
    (["-Wl,-Xnvlink,-dlto,-Xnvlink,-maxrregcount=56"], ["-dlto", "-maxrregcount=56"]),
]


def attempt(*command):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def run(*command):
    result = attempt(*command)
    assert result.returncode == 0, f"{result.args}\n{result.stdout}{result.stderr}"
    return result.stdout


def gencode(architectures, code="sm_{0}"):
    return [f"-gencode=arch=compute_{n},code={code.format(n)}" for n in architectures]


def nvcc(*arguments):
    run("nvcc", "-w", "-Xcompiler", "-fPIC", *arguments)


@functools.cache
def template(architectures, define):
    source = shutil.copy(TOP / "unit.cu", TOP / "UNIT_NAME.cu")
    nvcc(
        "-dc",
        "--no-compress",
        *gencode(architectures),
        f"-D{define}",
        source,
        "-o",
        TOP / "t.o",
    )
    return (TOP / "t.o").read_bytes()


@functools.cache
def lto_objects(architectures):
    """LTO-IR cannot be patched, so these are the same in every project."""
    objects = [
        TOP / f"{name}{len(architectures)}.o" for name in ("registers", "helper")
    ]
    for path in objects:
        source = TOP / f"{path.stem[:-1]}.cu"
        nvcc("-dc", *gencode(architectures, "[sm_{0},lto_{0}]"), source, "-o", path)
    return objects


def host_name(text):
    return text.ljust(len("HOST_SYMBOL_NAME"), "_")


END = host_name("end")


@dataclass
class Unit:
    """An object with one host function, which calls another."""

    name: str
    symbol: str
    callee: str = END
    architectures: tuple = ()
    device_callee: "Unit | None" = None
    has_constructor: bool = False

    @property
    def path(self):
        return f"{self.name}.o"

    def write(self, compiler):
        if not self.architectures:
            body = f'puts("in {self.name}"); {self.callee}();'
            head = f"int puts(const char *); void {self.callee}(void);"
            compile_c(
                compiler, self.path, f"{head} void {self.symbol}(void) {{ {body} }}"
            )
            return
        define = "CONSTRUCTOR" if self.has_constructor else "PLAIN"
        code = template(self.architectures, define if self.device_callee else "LEAF")
        callee = self.device_callee or self
        for old, new in [
            ("UNIT_NAME", self.name),
            ("HOST_SYMBOL_NAME", self.symbol),
            ("HOST_CALLEE_NAME", self.callee),
            ("DEVICE_CALLEE", f"d_{callee.name}__"),
        ]:
            assert len(old) == len(new)
            code = code.replace(old.encode(), new.encode())
        Path(self.path).write_bytes(code)


def new_unit(label, **fields):
    fields.setdefault("symbol", host_name(label))
    return Unit(label.ljust(len("UNIT_NAME"), "x"), **fields)


def compile_c(compiler, path, text):
    Path("source.c").write_text(text)
    run(*compiler, "-O1", "-fPIC", "-c", "source.c", "-o", path)


class Project:
    def __init__(self, seed, linker):
        self.random = random.Random(seed)
        self.linker = linker
        self.driver = ["clang" if linker == "lld" else "gcc"]
        if self.chance(0.3):
            self.driver.append("-flto")
        self.is_shared = self.chance(0.3)
        self.architectures = self.random.choice([ONE, BOTH])
        self.ours, self.theirs = self.random.choice(OPTIONS)
        self.flags = [flag for flag in ("-s", "-Wl,--gc-sections") if self.chance(0.3)]
        self.in_response_file = self.chance(0.3)
        self.objects, self.libraries, self.calls = [], [], []
        # What nvcc's device link is given: always, and if the linker takes them.
        self.device_objects, self.decoys = [], []
        self.add_units()
        self.add_contest()
        self.add_linked_library()
        if self.ours:
            self.objects += lto_objects(self.architectures)
            self.device_objects += lto_objects(self.architectures)
            self.calls.append("run")
        self.random.shuffle(self.libraries)
        declarations = "".join(f"void {name}(void);" for name in self.calls)
        calls = "".join(f"{name}();" for name in self.calls)
        body = f"void {END}(void) {{}} int main(void) {{ {calls} }}"
        compile_c(self.driver, "main.o", declarations + body)

    def chance(self, probability):
        return self.random.random() < probability

    def add_units(self):
        leaf = new_unit("leaf", architectures=self.architectures)
        units = [leaf]
        for number in range(self.random.randint(4, 9)):
            unit = new_unit(f"unit{number}")
            if self.chance(0.5):
                unit.callee = self.random.choice(units).symbol
            if self.chance(0.7):
                callee = self.random.choice(
                    [other for other in units if other.architectures]
                )
                unit.device_callee = callee
                unit.architectures = ONE if self.chance(0.2) else callee.architectures
                unit.has_constructor = self.chance(0.2)
            units.append(unit)
        wanted = self.random.sample(units[1:], 2)
        self.calls.append(leaf.symbol)
        for number, unit in enumerate(wanted):
            self.refer_to(unit, number, units)
        for unit in units:
            unit.write(self.driver)
        self.device_objects += [unit.path for unit in units if unit.architectures]
        self.place(units)

    def refer_to(self, unit, number, units):
        way = self.random.choice(["call", "call", "wrap", "defsym", "library", "entry"])
        if way == "wrap":
            old, unit.symbol = unit.symbol, host_name(f"__wrap_wrapped{number}")
            for caller in units:
                if caller.callee == old:
                    caller.callee = unit.symbol
            self.calls.append(unit.symbol.removeprefix("__wrap_"))
            self.flags.append(f"-Wl,--wrap={self.calls[-1]}")
        elif way == "defsym":
            self.calls.append(f"alias{number}")
            self.flags.append(f"-Wl,--defsym=alias{number}={unit.symbol}")
        elif way == "library":
            text = f"void {unit.symbol}(void); void middle{number}(void) {{ {unit.symbol}(); }}"
            compile_c(["gcc"], "middle.o", text)
            run("gcc", "-shared", "middle.o", "-o", f"libmiddle{number}.so")
            self.calls.append(f"middle{number}")
            self.libraries.append([f"./libmiddle{number}.so"])
        elif way == "entry":
            self.flags.append(f"-Wl,-{'e' if self.is_shared else 'u'},{unit.symbol}")
        else:
            self.calls.append(unit.symbol)

    def place(self, units):
        archives = [[], [], []]
        for unit in units:
            (self.objects if self.chance(0.2) else self.random.choice(archives)).append(
                unit.path
            )
        for number, members in enumerate(archives):
            joinable = [path for path in members if path in self.device_objects][:2]
            if len(joinable) == 2 and self.chance(0.4):
                run("ld", "-r", *joinable, "-o", f"joined{number}.o")
                members = [path for path in members if path not in joinable] + [
                    f"joined{number}.o"
                ]
            if members:
                self.add_archive(f"part{number}", members)

    def add_archive(self, name, members):
        way = self.random.choice(
            ["path", "search", "script", "sysroot", "twice", "whole"]
        )
        path = Path("root/usr/local/lib" if way == "sysroot" else ".") / f"lib{name}.a"
        path.parent.mkdir(parents=True, exist_ok=True)
        run("llvm-ar" if self.linker == "lld" else "gcc-ar", "rcs", path, *members)
        if way == "search":
            self.libraries.append(["-L.", f"-l{name}"])
        elif way == "script":
            Path(f"{name}.ld").write_text(f"INPUT({path.resolve()})")
            self.libraries.append([f"{name}.ld"])
        elif way == "sysroot":
            # Only GNU ld has this directory built in.
            search = [] if self.linker == "bfd" else ["-Wl,-L=/usr/local/lib"]
            self.libraries.append(
                [f"-Wl,--sysroot={Path.cwd()}/root", *search, f"-l{name}"]
            )
        elif way == "whole" and name.startswith("part"):
            self.libraries.append(
                ["-Wl,--whole-archive", path, "-Wl,--no-whole-archive"]
            )
        else:
            self.libraries += [[path]] * (2 if way == "twice" else 1)

    def add_contest(self):
        """Two archives define one function, and a third calls it."""
        if self.is_shared or not self.chance(0.6):
            return
        symbol = host_name("contested")
        decoy = new_unit("decoy", symbol=symbol, architectures=self.architectures)
        user = new_unit("user", callee=symbol)
        for unit in (decoy, new_unit("rival", symbol=symbol), user):
            unit.write(self.driver)
            self.add_archive(unit.name, [unit.path])
        self.calls.append(user.symbol)
        self.decoys.append(decoy)

    def add_linked_library(self):
        """An archive with a device link of its own, which may be for another GPU."""
        if not self.chance(0.3):
            return
        unit = new_unit("linked", architectures=self.architectures)
        unit.write(self.driver)
        architectures = self.architectures if self.chance(0.5) else [75]
        nvcc("-dlink", *gencode(architectures), unit.path, "-o", "own-link.o")
        self.add_archive("linked", [unit.path, "own-link.o"])
        self.device_objects.append(unit.path)
        self.calls.append(unit.symbol)

    def link(self, output, *first):
        libraries = [word for library in self.libraries for word in library]
        line = [
            *first,
            *self.flags,
            "main.o",
            *self.objects,
            *libraries,
            RUNTIME,
            "-lstdc++",
        ]
        if self.in_response_file:
            Path("line.rsp").write_text("\n".join(map(str, line)))
            line = ["@line.rsp"]
        kind = ["-shared"] if self.is_shared else []
        return attempt(
            *self.driver, f"-fuse-ld={self.linker}", *kind, *line, "-o", output
        )

    def link_as_nvcc(self):
        objects = list(self.device_objects)
        for decoy in self.decoys:
            self.link("alone", "-Wl,--unresolved-symbols=ignore-all,--noinhibit-exec")
            if f"in {decoy.name}".encode() in Path("alone").read_bytes():
                objects.append(decoy.path)
        nvcc(
            "-dlink",
            *gencode(self.architectures),
            *self.theirs,
            *objects,
            "-o",
            "link.o",
        )
        return self.link("theirs", "link.o")

    def observe(self, output):
        """What the program prints, and each kernel's registers for each architecture."""
        program = f"./{output}"
        if self.is_shared:
            program = "./loader"
            run("gcc", f"./{output}", "-Wl,--allow-shlib-undefined", "-o", program)
        result = attempt(program)
        if result.returncode != 0:
            return None
        lines = result.stdout.splitlines()
        registered = {
            line.split()[1] for line in lines if line.startswith("registered")
        }
        constructed = sorted(line for line in lines if line.startswith("constructed"))
        calls = [line for line in lines if line.startswith(("in ", "launched"))]
        run(
            "objcopy",
            "-O",
            "binary",
            "--only-section=.nv_fatbin",
            output,
            "image.fatbin",
        )
        kernels = set()
        for image in run("cuobjdump", "-res-usage", "image.fatbin").split("arch = ")[
            1:
        ]:
            for name, registers in re.findall(r"Function (\w+):\s+REG:(\d+)", image):
                if name in registered:
                    kernels.add((image.split()[0], name, registers))
        return Program(calls, constructed, registered, kernels)


@dataclass
class Program:
    calls: list
    constructed: list
    registered: set
    kernels: set


def compare(setup, seed, linker):
    """Returns whether the project works by nvcc's route."""
    project = Project(seed, linker)
    theirs = project.link_as_nvcc().returncode == 0 and project.observe("theirs")
    linked = project.link("ours", f"-B{setup}/host", *project.ours)
    if not theirs:
        return False
    assert linked.returncode == 0, f"{linked.args}\n{linked.stderr}"
    ours = project.observe("ours")
    assert ours, f"the program fails: {linked.args}"
    if not project.is_shared:
        theirs.registered &= ours.registered
        theirs.kernels = {
            kernel for kernel in theirs.kernels if kernel[1] in ours.registered
        }
    assert ours == theirs, f"{linked.args}\nours:   {ours}\ntheirs: {theirs}"
    return True


def main():
    setup, seeds = sys.argv[1], range(*map(int, sys.argv[2].split(":")))
    compared = 0
    for seed in seeds:
        for linker in LINKERS:
            print(f"seed {seed}, {linker}", flush=True)
            os.chdir(tempfile.mkdtemp(dir=TOP))
            compared += compare(setup, seed, linker)
    print(
        f"{compared} of {len(seeds) * len(LINKERS)} links work by nvcc's route, and agree"
    )
    assert compared >= len(seeds) * len(LINKERS) / 2


if __name__ == "__main__":
    main()
