"""Times links as users reach them: through nvcc, the host linker, clang and CMake."""

import os
import statistics
from pathlib import Path

from jobs import (
    CORES,
    CORPUS,
    CUDA_BIN,
    LINKER,
    LLVM_BIN,
    WORK,
    empty_cache,
    libc,
    output_of,
    print_head,
    print_row,
    seconds,
)
from timing import duration

SETUP = WORK / "setup"
LIBRARIES = SETUP / "cuda/lib64"


def compare(title, peer, ours, directory=WORK, repeat=21):
    """Each side is a list of commands."""
    total = lambda commands: sum(seconds([str(word) for word in command], directory) for command in commands)
    runs = []
    for _ in range(repeat):
        empty_cache()
        runs.append((total(peer), total(ours), total(ours)))
    peer, cold, warm = map(statistics.median, zip(*runs))
    print_row(title, duration(peer), *(f"{duration(time)} ({peer / time:.3g}x)" for time in (cold, warm)))


def host_main() -> Path:
    (WORK / "main.c").write_text("int main(void) { return 0; }")
    output_of(["gcc", "-c", "main.c"], WORK)
    return WORK / "main.o"


def nvcc():
    directory, main = CORPUS / "nvcc", host_main()
    programs = {"four objects": ["app.o", "libparts.a"], "100 modules": [main, *sorted(directory.glob("module*.o"))], "CUB": [main, *sorted(directory.glob("cub-*.o"))]}
    for name, inputs in programs.items():
        device_link = ["-arch=sm_90", "-dlink", *inputs, f"-L{LIBRARIES}", "-o", WORK / "link.o"]
        host = [*inputs, f"-L{LIBRARIES}", "-lcudart_static", "-o", WORK / "app"]
        peer = [CUDA_BIN / "nvcc", *device_link]
        compare(f"nvcc -dlink, {name}", [peer], [[SETUP / "cuda/bin/nvcc", *device_link]], directory, 11)
        compare(f"Host link, {name}", [peer, ["g++", WORK / "link.o", *host]], [["g++", f"-B{SETUP}/host", *host]], directory, 11)


def host() -> None:
    """How a host link grows with its objects, and what one without device code costs."""
    directory, main = CORPUS / "nvcc", host_main()
    ours = ["g++", f"-B{SETUP}/host"]
    runtime = [f"-L{LIBRARIES}", "-lcudart_static", "-o", WORK / "app"]
    tiny = sorted(directory.glob("k????.o"))
    for count in (250, 2000):
        device_link = [CUDA_BIN / "nvcc", "-arch=sm_90", "-dlink", *tiny[:count], "-o", WORK / "link.o"]
        line = [main, *tiny[:count], *runtime]
        compare(f"Host link, {count} tiny objects", [device_link, ["g++", WORK / "link.o", *line]], [[*ours, *line]], directory, 3)
    llvm = [f"-L{LLVM_BIN.parent}/lib", "-lLLVMCodeGen", "-lLLVMAnalysis", "-lLLVMCore", "-lLLVMSupport"]
    plain: dict[str, list[str | Path]] = {
        "one object": [main],
        "500 objects": [main, *sorted(directory.glob("h????.o"))],
        "LLVM's libraries, lld": ["-fuse-ld=lld", "-Wl,--gc-sections,--unresolved-symbols=ignore-all,--whole-archive", main, *llvm, "-Wl,--no-whole-archive"],
    }
    for name, words in plain.items():
        compare(f"No device code, {name}", [["g++", *words]], [[*ours, *words]])


def clang():
    driver = [LLVM_BIN / "clang", "--target=nvptx64-nvidia-cuda", "-march=sm_90", f"--cuda-path={CUDA_BIN.parent}", "-o", WORK / "image"]
    for flavour, repeat in [("nvptx-cubin", 21), ("nvptx-bc", 7), ("nvptx-lto", 3)]:
        job = next(job for job in libc(flavour) if job.name == "stdlib.bsearch_test")
        line = driver + [word for argument in job.arguments for word in ("-Xlinker", argument)]
        compare(f"clang, {flavour} bsearch_test", [line], [line + [f"-B{SETUP}/bin"]], job.directory, repeat)


def cmake():
    def relink(name, flags):
        arguments = ["-DOFFLOAD_LINK_ARCH=sm_90", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-O2 -flto", *flags]
        output_of(["cmake", "-S", SETUP / "example", "-B", WORK / name, "-G", "Ninja", "--toolchain", SETUP / "nvptx64.cmake", *arguments])
        output_of(["ninja", "-C", WORK / name])
        return [["rm", WORK / name / "kernels"], ["ninja", "-C", WORK / name]]

    compare("CMake, relinking the example with LTO", relink("peer", [f"-DCMAKE_EXE_LINKER_FLAGS=--cuda-path={CUDA_BIN.parent}"]), relink("ours", []))


ROWS = {"nvcc": nvcc, "host": host, "clang": clang, "cmake": cmake}


def run(options):
    os.environ["OFFLOAD_LINK_FLAGS"] = "--validate=static"
    output_of([LINKER, "setup", SETUP])
    print_head(f"Work, {CORES} cores", "Peer", "Empty cache", "Warm")
    for row in options.rows or ROWS:
        ROWS[row]()
