"""Guests so large that the engine's compile time and the first calls count."""

import json
import random
import struct
from dataclasses import dataclass

from .builds import Build, build_with_clang, emit, specialize
from .ebpf import INTERPRETER as EBPF
from .engines import Contestant, array, race
from .report import BUILD_HEADINGS, Findings, build_cells, figure, ratio, times
from .setup import BENCH, Setup, progress

FOREST = BENCH / "programs/forest.stage"
PACKET_BYTES = 1500
COLUMNS, LEAVES, ROWS = 500, 63, 16


def ebpf_guest(instructions: int) -> bytes:
    """Blocks of five that each load a byte of the packet, test it, and mix it into the result."""
    rng = random.Random(instructions)
    load_byte, jump_if_above, add, xor, multiply, give_back = 0x71, 0x25, 0x0F, 0xA7, 0x27, 0x95
    rows = []
    for _ in range(instructions // 5):
        rows += [
            (load_byte, 3, 1, rng.randrange(PACKET_BYTES), 0),
            (jump_if_above, 3, 0, 2, rng.randrange(224, 255)),
            (add, 0, 3, 0, 0),
            (xor, 0, 0, 0, rng.randrange(1 << 16)),
            (multiply, 0, 0, 0, rng.randrange(1, 64, 2)),
        ]
    rows.append((give_back, 0, 0, 0, 0))
    return b"".join(
        struct.pack("<BBhi", opcode, source << 4 | destination, offset, immediate)
        for opcode, destination, source, offset, immediate in rows
    )


@dataclass(frozen=True)
class Tree:
    as_json: str
    as_c: str


def random_tree(rng: random.Random, leaves: int, columns: int = COLUMNS) -> Tree:
    if leaves == 1:
        value = rng.uniform(-1000, 1000)
        return Tree(json.dumps({"Leaf": value}), f"return {value};")
    column, limit, left_leaves = rng.randrange(columns), rng.random(), rng.randrange(1, leaves)
    left = random_tree(rng, left_leaves, columns)
    right = random_tree(rng, leaves - left_leaves, columns)
    test = f'"column":{column},"limit":{limit},"at_most":{left.as_json},"above":{right.as_json}'
    return Tree(
        f'{{"Test":{{{test}}}}}',
        f"if (row[{column}] <= {limit}) {{ {left.as_c} }} else {{ {right.as_c} }}",
    )


def forest_in_c(trees: list[Tree]) -> str:
    functions = "".join(
        f"__attribute__((noinline)) static double tree{i}(const double* row) {{ {tree.as_c} }}\n"
        for i, tree in enumerate(trees)
    )
    calls = "".join(f"    total += tree{i}(row);\n" for i in range(len(trees)))
    return (
        f'#include "module.h"\n{functions}'
        'EXPORT("main") long long score(const double* table, int count) {\n'
        "  double total = 0;\n"
        f"  for (const double* row = table; row < table + count; row += {COLUMNS}) {{\n"
        f"{calls}  }}\n"
        "  return (long long)total;\n}\n"
    )


def compare(
    setup: Setup, ours: Contestant, peer: Contestant, ours_over_peer: bool
) -> list[list[str]]:
    rows = []
    for engine in setup.engines:
        found = race(setup, engine, [ours, peer])
        above, below = (ours.name, peer.name) if ours_over_peer else (peer.name, ours.name)
        rows.append(
            [
                engine,
                times(found.seconds[ours.name]),
                str(ratio(found.seconds[above], found.seconds[below])),
                str(ratio(found.early_seconds[above], found.early_seconds[below])),
                f"{figure(1000 * found.cold_seconds[ours.name])} ms",
                f"{figure(found.cold_seconds[above] / found.cold_seconds[below])}×",
            ]
        )
    return rows


def headings(guest: str, quotient: str) -> list[str]:
    return [guest, "Run time", quotient, "The same in calls 2 to 10", "Cold", "The same, cold"]


def measure_ebpf(setup: Setup, found: Findings) -> dict[str, Build]:
    size = 10_000 if setup.quick else 100_000
    builds = {}
    for instructions in (size // 10, size):
        progress(f"specializing {instructions} eBPF instructions")
        program = setup.output("guest.ebpf")
        program.write_bytes(ebpf_guest(instructions))
        build = specialize(setup, f"ebpf-{instructions}", EBPF, "--static", f"program=@{program}")
        builds[f"eBPF, {instructions:,} instructions"] = build
    packet = array(random.Random(1).randbytes(PACKET_BYTES))
    ours = Contestant("ours", build.module, [packet])
    peer = Contestant("peer", emit(setup, "ebpf", EBPF), [array(program.read_bytes()), packet])
    found.table(headings("eBPF on", "Interpreter ÷ ours"), compare(setup, ours, peer, False))
    return builds


def measure_forest(setup: Setup, found: Findings) -> dict[str, Build]:
    rng = random.Random(2)
    trees = [random_tree(rng, LEAVES) for _ in range(100 if setup.quick else 1000)]
    progress(f"specializing {len(trees)} trees")
    model = setup.output("forest.json")
    model.write_text(f'{{"columns":{COLUMNS},"trees":[{",".join(t.as_json for t in trees)}]}}')
    build = specialize(setup, "forest", FOREST, "--static", f"forest=@{model}")
    table = [array(b"".join(struct.pack("<d", rng.random()) for _ in range(ROWS * COLUMNS)), 8)]
    in_c = found.optional(
        "the forest", lambda: build_with_clang(setup, "forest", forest_in_c(trees))
    )
    if in_c:
        ours, peer = Contestant("ours", build.module, table), Contestant("peer", in_c.module, table)
        found.table(headings("Forest on", "Ours ÷ C"), compare(setup, ours, peer, True))
    return {f"Forest, {len(trees):,} trees": build}


def measure(setup: Setup) -> Findings:
    found = Findings()
    builds = measure_ebpf(setup, found) | measure_forest(setup, found)
    found.table(["Guest", *BUILD_HEADINGS], [[name, *build_cells(b)] for name, b in builds.items()])
    return found
