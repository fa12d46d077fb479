"""Brainfuck guests, against the interpreter, clang on a direct translation, and weval."""

import re
from dataclasses import dataclass
from pathlib import Path

from .builds import PEERS, Build, build_with_clang, build_with_weval, emit, specialize
from .chart import OURS
from .engines import Contestant, Race, array, race
from .report import (
    ABSENT,
    Findings,
    figure,
    geometric_mean_text,
    ratio,
    ratio_text,
    times,
)
from .setup import ROOT, BenchError, Setup, progress

INTERPRETER = ROOT / "examples/brainfuck.stage"
STATEMENTS = {
    ">": "++at;",
    "<": "--at;",
    "+": "++CELL;",
    "-": "--CELL;",
    ".": "host_putchar(CELL);",
    ",": "CELL = read_byte();",
    "[": "while (CELL) {",
    "]": "}",
}
WARM_UP_GUEST = b"-[>-[>-[-]<-]<-]"
# Below this, a run is mostly host calls and clearing the tape, and a ratio says little.
SHORTEST_COMPARED_SECONDS = 0.005


def specialize_guest(setup: Setup, guest: Path) -> Build:
    return specialize(setup, guest.stem, INTERPRETER, "--static", f"program=@{guest}")


def translation(commands: str) -> str:
    body = "\n".join(STATEMENTS[command] for command in commands)
    return (
        '#include "brainfuck_tape.h"\nEXPORT("main") void run(void) {\n'
        f"clear_tape();\nuint32_t at = 0;\n{body}\n}}\n"
    )


def weval_source(commands: str) -> str:
    """Each instruction is a command in the low byte and, for a bracket, where it jumps to."""
    words = [ord(command) for command in commands]
    opened = []
    for pc, command in enumerate(commands):
        if command == "[":
            opened.append(pc)
        elif command == "]":
            start = opened.pop()
            words[start] |= (pc + 1) << 8
            words[pc] |= (start + 1) << 8
    program = ",".join(map(str, [*words, 0]))
    return f"#define PROGRAM {program}\n" + (PEERS / "brainfuck_weval.c").read_text()


@dataclass(frozen=True)
class Guest:
    path: Path
    ours: Build
    peers: dict[str, Build]

    def companion(self, suffix: str) -> bytes | None:
        file = self.path.with_suffix(suffix)
        return file.read_bytes() if file.exists() else None


def build_guest(setup: Setup, found: Findings, path: Path) -> Guest:
    progress(f"specializing {path.name}")
    ours = specialize_guest(setup, path)
    commands = re.sub(rb"[^-+<>.,\[\]]", b"", path.read_bytes()).decode()
    name = path.stem
    peers = {
        "clang": found.optional(
            name,
            lambda: build_with_clang(setup, name, translation(commands), "-fbracket-depth=100000"),
        ),
        "weval": found.optional(
            name, lambda: build_with_weval(setup, name, weval_source(commands))
        ),
    }
    return Guest(path, ours, {peer: build for peer, build in peers.items() if build})


def race_guest(setup: Setup, engine: str, guest: Guest, interpreter: Path | None) -> Race:
    progress(f"running {guest.path.name} on {engine}")
    contestants = [Contestant(OURS, guest.ours.module)]
    contestants += [Contestant(peer, build.module) for peer, build in guest.peers.items()]
    if interpreter:
        program = array(guest.path.read_bytes())
        contestants.append(
            Contestant("interpreter", interpreter, [program], [array(WARM_UP_GUEST)])
        )
    finished = race(setup, engine, contestants, guest.companion(".in") or b"")
    if guest.companion(".out") not in (None, finished.output):
        raise BenchError(f"on {engine}, {guest.path} does not give its expected output")
    return finished


def is_comparable(finished: Race) -> bool:
    seconds = finished.seconds
    longest = max(seconds[name].median for name in (OURS, "clang") if name in seconds)
    return longest >= SHORTEST_COMPARED_SECONDS


def run_rows(engine: str, races: dict[str, Race], comparable: list[str]) -> list[list[str]]:
    pairs = [(OURS, "clang"), ("weval", OURS), ("interpreter", OURS)]
    rows = []
    for name, finished in races.items():
        seconds, cold = finished.seconds, finished.cold_seconds
        ratios = [ratio_text(seconds.get(above), seconds.get(below)) for above, below in pairs]
        cold_ratio = f"{figure(cold[OURS] / cold['clang'])}×" if "clang" in cold else ABSENT
        rows.append([engine, name, times(seconds[OURS]), *ratios, cold_ratio])
    compared = [races[name].seconds for name in comparable]
    means = [
        geometric_mean_text(
            [ratio(s[above], s[below]) for s in compared if above in s and below in s]
        )
        for above, below in pairs
    ]
    return [*rows, [engine, "**geometric mean**", "", *means, ""]]


def measure(setup: Setup) -> Findings:
    found = Findings()
    guests = [build_guest(setup, found, path) for path in setup.guests]
    interpreter = (
        None if "interpreter" in setup.without else emit(setup, "interpreter", INTERPRETER)
    )
    rows = []
    for engine in setup.engines:
        # The interpreter can take a minute on one guest, so it runs on the first engine only.
        unspecialized = interpreter if engine == setup.engines[0] else None
        races = {
            guest.path.stem: race_guest(setup, engine, guest, unspecialized) for guest in guests
        }
        if engine == setup.engines[0]:
            for name, finished in races.items():
                if is_comparable(finished):
                    found.chart(name, finished.seconds)
        rows += run_rows(engine, races, list(found.bars))
    ratios = ["Ours ÷ clang", "weval ÷ ours", "Interpreter ÷ ours", "Cold, ours ÷ clang"]
    found.table(["Engine", "Guest", "Run time", *ratios], rows)
    found.build_table("Guest", {guest.path.stem: (guest.ours, guest.peers) for guest in guests})
    return found
