"""What needs an sm_90 GPU: runs the corpus, times kernels, and measures shared validation."""

import ctypes
import os
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from jobs import CORES, CORPUS, LINKER, WORK, empty_cache, large, libc, output_of, print_head, print_row, seconds

PROGRAMS = CORPUS / "programs"


def corpus():
    """Links with device validation from an empty cache and a warm one, and runs the image under LLVM's loader."""
    commands = dict(line.split("\t") for line in (CORPUS / "libc/run.tsv").read_text().splitlines())
    on_gpu = threading.Semaphore(6)

    def check(job):
        directory = WORK / f"{job.flavour}.{job.name}"
        (directory / "testdata").mkdir(parents=True)
        cold, warm = directory / "cold", directory / "warm"
        if None in [seconds(job.ours(image, "--validate=device"), job.directory) for image in (cold, warm)]:
            return "does not link"
        if cold.read_bytes() != warm.read_bytes():
            return "differs when warm"
        if job.name not in commands:
            return "loads"
        environment = dict(os.environ, IMAGE=warm, LOADER=CORPUS / "libc/bin/nvptx-loader")
        with on_gpu:
            run = subprocess.run(["timeout", "60", "sh", "-c", commands[job.name]], cwd=directory, env=environment, capture_output=True)
        return "fails" if run.returncode else "passes"

    print_head("Flavour", "Pass", "Load (OpenMP images)", "Others")
    for flavour in ["nvptx-cubin", "nvptx-ptx", "nvptx-bc", "nvptx-lto"]:
        empty_cache()
        with ThreadPoolExecutor(CORES) as pool:
            results = list(pool.map(check, libc(flavour)))
        others = [f"{job.name} {result}" for job, result in zip(libc(flavour), results) if result not in ("passes", "loads")]
        print_row(flavour, results.count("passes"), results.count("loads"), ", ".join(others))


def openmp():
    def run(program):
        done = subprocess.run([program], env=dict(os.environ, OMP_TARGET_OFFLOAD="mandatory"), capture_output=True, text=True)
        return done.returncode, sorted(done.stdout.splitlines())

    print_head("Program", "Exit status", "Same output as the peer's")
    for program in sorted(PROGRAMS.glob("openmp.*.ours")):
        ours = run(program)
        print_row(program.stem, ours[0], ours == run(program.with_suffix(".peer")))


def launch_all(image):
    """The best time of the `calls` program's kernels in a row, in milliseconds, and what they computed."""
    cuda, handle, threads = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p, 1024 * 256

    def call(name, *arguments):
        assert getattr(cuda, name)(*arguments) == 0, name

    context, module, kernel, memory = handle(), handle(), handle(), handle()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), image.read_bytes())
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(4 * threads))
    times, result = [], ctypes.create_string_buffer(4 * threads)
    for _ in range(20):
        start = time.perf_counter()
        for number in range(10):
            call("cuModuleGetFunction", ctypes.byref(kernel), module, b"k%d" % number)
            call("cuLaunchKernel", kernel, 1024, 1, 1, 256, 1, 1, 0, None, (handle * 1)(ctypes.addressof(memory)), None)
        call("cuCtxSynchronize")
        times.append(time.perf_counter() - start)
    call("cuMemcpyDtoH_v2", result, memory, ctypes.c_size_t(4 * threads))
    call("cuDevicePrimaryCtxRelease_v2", 0)
    return min(times) * 1e3, result.raw


def kernels():
    print_head("Kernels", "Peer's image, ms", "Ours, ms", "Change")
    row = lambda name, peer, ours: print_row(name, f"{peer:.3f}", f"{ours:.3f}", f"{ours / peer - 1:+.1%}")
    peer, ours = (dict(line.split("\t") for line in output_of([PROGRAMS / f"sort.{who}"]).splitlines()) for who in ("peer", "ours"))
    for name in peer:
        row(name, float(peer[name]), float(ours[name]))
    job = large("calls")
    output_of(job.peer(WORK / "peer"), job.directory)
    output_of(job.ours(WORK / "ours"), job.directory)
    (peer, expected), (ours, computed) = launch_all(WORK / "peer"), launch_all(WORK / "ours")
    assert computed == expected
    row("200 non-inlined functions", peer, ours)


def watching_memory(work):
    """Runs `work`, and returns its seconds and the most GPU memory in use meanwhile, in MiB."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms", "20"]
    watcher = subprocess.Popen(query, stdout=subprocess.PIPE, text=True)
    watcher.stdout.readline()
    start = time.perf_counter()
    work()
    taken = time.perf_counter() - start
    time.sleep(0.1)
    watcher.terminate()
    return f"{taken:.2f} s, at most {max(map(int, watcher.stdout.read().split()))} MiB"


def sharing():
    jobs = [job for job in libc("nvptx-cubin") if job.name != "hello_world" and not job.name.startswith("openmp.")]
    link = lambda job, *extra: seconds([LINKER, *job.arguments, *extra, "-o", WORK / job.name], job.directory)

    def link_all():
        with ThreadPoolExecutor(16) as pool:
            assert None not in list(pool.map(link, jobs))

    print_head("Work", "Result")
    empty_cache()
    time.sleep(4)  # Any earlier holder has left by then.
    print_row(f"{len(jobs)} cubin jobs, 16 at once, default validation", watching_memory(link_all))
    added = [link(job, "--no-cache", "--validate=device") - link(job, "--no-cache", "--validate=static") for job in jobs]
    print_row("Added by validating on a running holder", f"{statistics.median(added) * 1e3:.1f} ms")

    def ctest():
        assert output_of(["ctest", "-j64"], PROGRAMS / "example").count("Passed") == 200

    print_row("ctest -j64 on the example, 200 tests", watching_memory(ctest))


ROWS = {"corpus": corpus, "openmp": openmp, "kernels": kernels, "sharing": sharing}


def run(options):
    for row in options.rows or ROWS:
        ROWS[row]()
