"""How build time and memory grow when the guest grows tenfold."""

import random
from pathlib import Path

from . import brainfuck, filters, rv32
from .builds import specializing, timed_in_turns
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


def static_text(setup: Setup, interpreter: Path, text: str) -> list[str | Path]:
    guest = setup.output(f"guest{len(text)}.txt")
    guest.write_text(text)
    return [interpreter, "--static", f"program=@{guest}"]


def arguments_for(setup: Setup, shape: str, size: int) -> list[str | Path]:
    if shape == "calling":
        elf = rv32.compile_guest(setup, rv32.many_functions(size))
        return [rv32.EMULATOR, "--static", f"elf=@{elf}"]
    if shape == "irreducible":
        return static_text(setup, filters.INTERPRETER, irreducible_guest(size))
    write = long_guest if shape == "long" else nested_guest
    return static_text(setup, brainfuck.INTERPRETER, write(size))


SHAPES = [
    ("long", "commands", 20_000),
    ("nested", "levels", 1_000),
    ("irreducible", "instructions", 2_000),
    ("calling", "functions", 200),
]


def measure(setup: Setup) -> Findings:
    rows = []
    for shape, unit, full_size in SHAPES:
        progress(f"specializing the {shape} guests")
        size = full_size // 10 if setup.quick else full_size
        jobs = [
            specializing(setup, shape, *arguments_for(setup, shape, n)) for n in (size, 10 * size)
        ]
        small, large = timed_in_turns(setup, jobs)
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
