"""How build time and memory grow when the guest grows tenfold."""

import random
from collections.abc import Callable
from pathlib import Path

from . import brainfuck, filters
from .builds import Build, specialize
from .report import Findings, figure, ratio, times
from .setup import Setup, progress


def long_guest(commands: int) -> str:
    """Short pieces in a row. Reading input keeps them from being run during specialization."""
    rng = random.Random(commands)
    pieces = [",[->+>++<<]", ">.<", ",[>+<,]", ">>+++<<", ",[.[-]]", ">[-<+>]<", ",[>]<"]
    text: list[str] = []
    while len(text) < commands:
        text += rng.choice(pieces)
    return "".join(text)


def nested_guest(depth: int) -> str:
    return ",[>+" * depth + "<.-]" * depth


def irreducible_guest(instructions: int) -> str:
    """A row of packet-filter loops, each of which can be entered at either of two places."""
    load_byte, jump_if_above, add, subtract, jump, give_a = 48, 37, 4, 20, 5, 22
    back = (1 << 32) - 4
    rows = []
    for loop in range(instructions // 6):
        rows += [
            (load_byte, 0, 0, loop % 64),
            (jump_if_above, 0, 1, 127),
            (add, 0, 0, 1),
            (subtract, 0, 0, 3),
            (jump_if_above, 0, 1, 9),
            (jump, 0, 0, back),
        ]
    rows.append((give_a, 0, 0, 0))
    return f"{len(rows)}\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows)


SHAPES: list[tuple[str, str, Path, Callable[[int], str], int]] = [
    ("long", "commands", brainfuck.INTERPRETER, long_guest, 20_000),
    ("nested", "levels", brainfuck.INTERPRETER, nested_guest, 1_000),
    ("irreducible", "instructions", filters.INTERPRETER, irreducible_guest, 2_000),
]


def build_text(setup: Setup, name: str, interpreter: Path, text: str) -> Build:
    progress(f"specializing the guest {name}")
    guest = setup.output(f"{name}.txt")
    guest.write_text(text)
    return specialize(setup, name, interpreter, "--static", f"program=@{guest}")


def measure(setup: Setup) -> Findings:
    rows = []
    for shape, unit, interpreter, write, full_size in SHAPES:
        size = full_size // 10 if setup.quick else full_size
        small, large = (
            build_text(setup, f"{shape}-{n}", interpreter, write(n)) for n in (size, 10 * size)
        )
        rows.append(
            [
                f"{shape}, {size:,} to {10 * size:,} {unit}",
                times(large.seconds),
                f"{figure(large.peak_mebibytes)} MiB",
                str(ratio(large.seconds, small.seconds)),
                f"{figure(large.peak_mebibytes / small.peak_mebibytes)}×",
            ]
        )
    found = Findings()
    found.table(["Guest", "Larger build", "Its peak memory", "Time grows", "Memory grows"], rows)
    return found
