"""Times links as users reach them: through nvcc, the host linker, clang and CMake."""

import os
import statistics
from pathlib import Path

from jobs import CORES, CORPUS, CUDA_BIN, LINKER, LLVM_BIN, WORK, empty_cache, libc, output_of, print_head, print_row, seconds
from timing import duration

SETUP = WORK / "setup"
LIBRARIES = SETUP / "cuda/lib64"
DIAMOND = Path(__file__).resolve().parent.parent / "testdata/diamond"


def compare(title, peer, ours, directory=WORK, repeat=21):
    """Each side is a list of commands."""
    total = lambda commands: sum(seconds([str(word) for word in command], directory) for command in commands)
    runs = []
    for _ in range(repeat):
        empty_cache()
        runs.append((total(peer), total(ours), total(ours)))
    peer, cold, warm = map(statistics.median, zip(*runs))
    print_row(title, duration(peer), *(f"{duration(time)} ({peer / time:.3g}x)" for time in (cold, warm)))


def many_objects(count):
    """An archive of objects with one kernel each, made by renaming the symbols of one."""
    (WORK / "AAAA.cu").write_text("__global__ void kAAAA(int *p) { *p = 1; } void hAAAA(int *p) { kAAAA<<<1, 1>>>(p); }")
    output_of([CUDA_BIN / "nvcc", "-arch=sm_90", "-dc", "--no-compress", "AAAA.cu"], WORK)
    members = [WORK / f"{number:04}.o" for number in range(count)]
    for member in members:
        member.write_bytes((WORK / "AAAA.o").read_bytes().replace(b"AAAA", member.stem.encode()))
    output_of(["ar", "rc", "libmany.a", *members], WORK)
    return "libmany.a"


def nvcc():
    output_of([CUDA_BIN / "nvcc", "-arch=sm_90", "-dc", *DIAMOND.glob("*.cu")], WORK)
    output_of(["ar", "rc", "libparts.a", "base.o", "left.o", "right.o"], WORK)
    inputs = ["app.o", "libparts.a"]
    line = ["-m64", "--arch=sm_90", "--register-link-binaries=reg.c", f"-L{LIBRARIES}", "-cpu-arch=X86_64", "-lcudadevrt", "-o", "image", *inputs]
    as_nvlink = lambda title, *more: compare(title, [[CUDA_BIN / "nvlink", *line, *more]], [[SETUP / "cuda/bin/nvlink", *line, *more]])
    as_nvlink("As nvlink, four objects")
    as_nvlink("As nvlink, with libnvshmem_device.a", CORPUS / "large/libnvshmem_device.a")
    if Path(os.environ.get("CUFFT_STATIC", "/nonexistent")).exists():
        as_nvlink("As nvlink, with libcufft_static.a", os.environ["CUFFT_STATIC"])
    as_nvlink("As nvlink, with an archive of 500 more objects", many_objects(500))
    host = [*inputs, f"-L{LIBRARIES}", "-lcudart_static", "-o", "app"]
    device_link = [CUDA_BIN / "nvcc", "-arch=sm_90", "-dlink", *inputs, f"-L{LIBRARIES}", "-o", "link.o"]
    compare("Host link, against nvcc -dlink and a host link", [device_link, ["g++", "link.o", *host]], [["g++", f"-B{SETUP}/host", *host]])
    (WORK / "plain.c").write_text("int main(void) { return 0; }")
    output_of(["gcc", "-c", "plain.c"], WORK)
    compare("Host link with no device code", [["g++", "plain.o"]], [["g++", f"-B{SETUP}/host", "plain.o"]])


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


ROWS = {"nvcc": nvcc, "clang": clang, "cmake": cmake}


def run(options):
    os.environ["OFFLOAD_LINK_FLAGS"] = "--validate=static"
    output_of([LINKER, "setup", SETUP])
    print_head(f"Work, {CORES} cores", "Peer", "Empty cache", "Warm")
    for row in options.rows or ROWS:
        ROWS[row]()
