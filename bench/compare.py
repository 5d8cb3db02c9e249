"""Compares our images with the peer's: symbols, and each kernel's resources and machine code."""

import json
import re
import struct
from concurrent.futures import ThreadPoolExecutor

from jobs import CORES, LINKER, WORK, large, libc, output_of, print_head, print_row, seconds


def sections_and_symbols(path):
    data = path.read_bytes()
    offset, count, names = struct.unpack_from("<Q12xHH", data, 0x28)
    headers = [struct.unpack_from("<IIQQQQIIQQ", data, offset + 64 * index) for index in range(count)]
    contents = lambda header: data[header[4] : header[4] + header[5]]
    string = lambda table, at: data[headers[table][4] + at : data.index(b"\0", headers[table][4] + at)].decode()
    sections = {string(names, header[0]): header for header in headers}
    is_amd = ".dynsym" in sections
    table = sections[".dynsym" if is_amd else ".symtab"]
    symbols = set()
    for name, info, other, section, _, _ in struct.iter_unpack("<IBBHQQ", contents(table)):
        # Kernels and variables; for AMDGPU, all that is exported.
        if section and info >> 4 and (is_amd or info & 15 == 1 or other & 0x10):
            symbols.add(re.sub(r"^(__(init|fini)_array_object_.*)_[0-9a-f]+(_\d+)$", r"\1\3", string(table[6], name)))
    return {name: contents(header) for name, header in sections.items() if name.startswith(".text.")}, symbols


def kernels(path):
    code = json.loads(output_of([LINKER, "inspect", "--json", path]))["members"][0]["code"][0]
    return {kernel["symbol"]: kernel for kernel in code["kernels"]}


def link_both(job):
    """Returns our image and the peer's, with None for one that does not link."""
    images = [WORK / f"{job.flavour}.{job.name}.{who}" for who in ("ours", "peer")]
    commands = job.ours(images[0]), job.peer(images[1])
    return [seconds(command, job.directory) and image for command, image in zip(commands, images)]


def report(title, jobs):
    with ThreadPoolExecutor(CORES) as pool:
        pairs = list(pool.map(link_both, jobs))
    lacking, count, same, more_registers, more_stack = [], 0, 0, [], []
    for job, (ours, peer) in zip(jobs, pairs):
        if not (ours and peer):
            continue
        (our_code, our_symbols), (peer_code, peer_symbols) = map(sections_and_symbols, (ours, peer))
        lacking += [f"{job.name}: {name}" for name in peer_symbols - our_symbols]
        our_kernels = kernels(ours)
        for name, theirs in kernels(peer).items():
            mine, count = our_kernels[name], count + 1
            same += f".text.{name}" in peer_code and our_code[f".text.{name}"] == peer_code[f".text.{name}"]
            more_registers.append(mine["registers"] / theirs["registers"] - 1)
            more_stack.append(((mine["stack_bytes"] or 0) - (theirs["stack_bytes"] or 0)) / max(theirs["stack_bytes"] or 0, 1))
    spread = lambda changes: f"{sum(c < 0 for c in changes)} lower, {sum(c > 0 for c in changes)} higher (at most {max(changes + [0]):+.0%})"
    linked = [sum(bool(pair[side]) for pair in pairs) for side in (0, 1)]
    print_row(title, f"{linked[0]} / {linked[1]} of {len(jobs)}", len(lacking), count, same, spread(more_registers), spread(more_stack))
    for line in lacking[:10]:
        print("  lacks", line)


def run(options):
    print_head("Work", "Linked, ours / peer", "Symbols lacking", "Kernels", "Same code", "Registers", "Stack")
    for row in options.rows or ["nvptx-cubin", "nvptx-bc", "nvptx-lto", "amdgcn-bc", "cub", "cub-connected", "thrust", "calls", "kernels"]:
        is_flavour = row.startswith(("nvptx-", "amdgcn-"))
        report(row, libc(row)[:: options.every] if is_flavour else [large(row, "amdgcn-bc" if row == "kernels" else "nvptx-lto")])
