"""Loops over arrays, with and without vectors, against the same loops in C."""

import random

from .builds import PEERS, build_with_clang, module_of
from .engines import Contestant, array, race
from .report import OURS, Findings, Quotient, Results
from .setup import BENCH, Setup

PROGRAM = BENCH / "programs/arrays.stage"
JOBS = ["fill", "copy", "scan", "map"]
OUR_VECTORS, THEIR_VECTORS = f"{OURS} --simd", "clang -msimd128"


def measure(setup: Setup) -> Findings:
    results: Results = {engine: {} for engine in setup.engines}
    text = [array(bytes(random.Random(1).choices(range(1, 256), k=4095)) + b"\0")]
    for number, job in enumerate(JOBS):
        source = f"#define JOB {number}\n" + (PEERS / "arrays.c").read_text()
        static = ["--static", f"job={number}"]
        modules = {
            OURS: module_of(setup, job, PROGRAM, *static),
            OUR_VECTORS: module_of(setup, f"{job}.simd", PROGRAM, *static, "--simd"),
            "clang": build_with_clang(setup, job, source).module,
            THEIR_VECTORS: build_with_clang(setup, job, source, "-msimd128").module,
        }
        contestants = [Contestant(name, module, text) for name, module in modules.items()]
        for engine in setup.engines:
            results[engine][job] = race(setup, engine, contestants).seconds
    quotients = [
        Quotient(OURS, "clang"),
        Quotient(OUR_VECTORS, THEIR_VECTORS),
        Quotient(OUR_VECTORS, OURS),
    ]
    found = Findings()
    found.run_table(["Loop", "Run time"], quotients, results)
    return found
