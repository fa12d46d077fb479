"""Kernels from clang's eBPF back end, against the same C built straight for Wasm."""

import random
from pathlib import Path

from .builds import build_with_clang, module_of
from .engines import Contestant, array, race
from .report import OURS, Findings, Quotient, Results
from .setup import BENCH, ROOT, Setup, find_program, run

INTERPRETER = ROOT / "examples/ebpf.stage"
SOURCE = BENCH / "guests/kernels.c"
KERNELS = ["checksum", "chacha", "sort", "crc32", "histogram", "search"]
PACKET_BYTES = 1 << 16
# The first has only 64-bit arithmetic.
PROCESSORS = {OURS: "v1", f"{OURS}, v3": "v3"}


def compile_kernel(setup: Setup, kernel: str, processor: str) -> Path:
    elf, code = setup.output("kernel.o"), setup.output("kernel.ebpf")
    flags = ["-target", "bpf", f"-mcpu={processor}", "-O2", "-ffreestanding", f"-DKERNEL={kernel}"]
    run([find_program("clang-19"), *flags, "-c", SOURCE, "-o", elf])
    run([find_program("objcopy"), "-I", "elf64-little", "-O", "binary", "-j", ".text", elf, code])
    return code


def measure(setup: Setup) -> Findings:
    results: Results = {engine: {} for engine in setup.engines}
    packet = [array(random.Random(1).randbytes(PACKET_BYTES))]
    for kernel in KERNELS:
        peer = build_with_clang(setup, kernel, SOURCE.read_text(), f"-DKERNEL={kernel}")
        contestants = [Contestant("clang", peer.module, packet)]
        for name, processor in PROCESSORS.items():
            static = ["--static", f"program=@{compile_kernel(setup, kernel, processor)}"]
            module = module_of(setup, f"{kernel}.{processor}", INTERPRETER, *static)
            contestants.append(Contestant(name, module, packet))
        for engine in setup.engines:
            results[engine][kernel] = race(setup, engine, contestants).seconds
    found = Findings()
    found.run_table(["Kernel", "Run time"], [Quotient(n, "clang") for n in PROCESSORS], results)
    return found
