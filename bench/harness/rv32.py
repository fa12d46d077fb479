"""The RV32IM emulator, against clang on the guest's own C."""

import random
from functools import partial
from pathlib import Path

from .builds import build_with_clang, emit, module_of
from .engines import Contestant, i32, race
from .report import OURS, Findings, Quotient, Results
from .setup import ROOT, BenchError, Setup, UnavailableError, find_program, run

EMULATOR = ROOT / "examples/rv32.stage"
GUEST = ROOT / "examples/rv32/guest.c"
RISCV_FLAGS = ["--target=riscv32", "-march=rv32im", "-O2", "-ffreestanding", "-nostdlib"]
MAIN = """
#include "module.h"
EXPORT("main") unsigned start(unsigned a0, unsigned a1) { return entry(a0, a1); }
"""
# The two arguments of `entry` for each program.
Programs = dict[str, tuple[int, int]]
PROGRAMS: Programs = {
    "fib": (0, 27),
    "queens": (1, 10),
    "primes": (2, 300_000),
    "sort": (3, 10_001),
    "tree": (4, 10_000),
    "calculator": (5, 5_000),
}


def many_functions(count: int) -> str:
    """Each function stirs a table and calls two others."""
    rng = random.Random(count)
    lines = ["unsigned table[64];", *(f"unsigned f{i}(unsigned, unsigned);" for i in range(count))]
    for i in range(count):
        lines.append(
            f"__attribute__((noinline)) unsigned f{i}(unsigned depth, unsigned x) {{"
            f" x += table[x >> 26] ^= x * {rng.randrange(3, 9999, 2)}; if (!depth) return x;"
            f" x ^= f{rng.randrange(count)}(depth - 1, x);"
            f" return x + f{(i + 1) % count}(depth - 1, x >> 1); }}"
        )
    lines.append(
        "unsigned entry(unsigned depth, unsigned x) {"
        " for (int i = 0; i < 64; ++i) table[i] = i; return f0(depth, x); }"
    )
    return "\n".join(lines)


def compile_guest(setup: Setup, source: str) -> Path:
    c_file, elf = setup.output("rv32.many.c"), setup.output(f"rv32.many{len(source)}.elf")
    c_file.write_text(source)
    clang = find_program("clang-19")
    run([clang, *RISCV_FLAGS, "-fuse-ld=lld", "-Wl,-e,entry", c_file, "-o", elf])
    return elf


def measure(setup: Setup) -> Findings:
    found = Findings()
    guests = {"guest.c": (GUEST.read_text(), GUEST.with_suffix(".elf"), PROGRAMS)}
    count = 100 if setup.quick else 1000
    name, source = f"{count:,} functions", many_functions(count)
    try:
        guests[name] = (source, compile_guest(setup, source), {name: (16, 1)})
    except (UnavailableError, BenchError):
        found.skipped.append(f"- Skipped {name}: it needs clang-19 and lld-19.")

    results: Results = {engine: {} for engine in setup.engines}
    for name, (source, elf, programs) in guests.items():
        static = ["--static", f"elf=@{elf}"]
        clang = found.optional(name, partial(build_with_clang, setup, elf.stem, source + MAIN))
        modules = {OURS: module_of(setup, elf.stem, EMULATOR, *static)}
        modules |= {"clang": clang.module} if clang else {}
        interpreter = {}
        if "interpreter" not in setup.without:
            interpreter["emulator"] = emit(setup, f"{elf.stem}.emulator", EMULATOR, *static)
        for engine in setup.engines:
            racing = modules | (interpreter if engine == setup.engines[0] else {})
            for program, numbers in programs.items():
                arguments = [i32(number) for number in numbers]
                contestants = [Contestant(n, module, arguments) for n, module in racing.items()]
                results[engine][program] = race(setup, engine, contestants).seconds
    quotients = [Quotient(OURS, "clang"), Quotient("emulator", OURS)]
    found.run_table(["Program", "Run time"], quotients, results)
    return found
