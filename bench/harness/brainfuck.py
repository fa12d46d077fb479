"""Brainfuck guests, against the interpreter, clang on a direct translation, and weval."""

import re
from pathlib import Path

from .builds import PEERS, Build, build_with_clang, build_with_weval, emit, module_of
from .engines import Contestant, array, race
from .report import OURS, Findings, Quotient, Results, Seconds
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


def arguments_for(guest: Path) -> list[str | Path]:
    return [INTERPRETER, "--static", f"program=@{guest}"]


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


def commands_of(guest: Path) -> str:
    return re.sub(rb"[^-+<>.,\[\]]", b"", guest.read_bytes()).decode()


def companion(guest: Path, suffix: str) -> bytes | None:
    file = guest.with_suffix(suffix)
    return file.read_bytes() if file.exists() else None


def build_translation(setup: Setup, guest: Path) -> Build:
    source = translation(commands_of(guest))
    return build_with_clang(setup, guest.stem, source, "-fbracket-depth=100000")


def build_peers(setup: Setup, found: Findings, guest: Path) -> dict[str, Build]:
    name, annotated = guest.stem, weval_source(commands_of(guest))
    peers = {
        "clang": found.optional(name, lambda: build_translation(setup, guest)),
        "weval": found.optional(name, lambda: build_with_weval(setup, name, annotated)),
    }
    return {peer: build for peer, build in peers.items() if build}


def race_guest(setup: Setup, engine: str, guest: Path, contestants: list[Contestant]) -> Seconds:
    progress(f"running {guest.name} on {engine}")
    finished = race(setup, engine, contestants, companion(guest, ".in") or b"")
    if companion(guest, ".out") not in (None, finished.output):
        raise BenchError(f"on {engine}, {guest} does not give its expected output")
    return finished.seconds


def measure(setup: Setup) -> Findings:
    found = Findings()
    results: Results = {engine: {} for engine in setup.engines}
    interpreter = emit(setup, "interpreter", INTERPRETER)
    for guest in setup.guests:
        contestants = [Contestant(OURS, module_of(setup, guest.stem, *arguments_for(guest)))]
        contestants += [
            Contestant(n, b.module) for n, b in build_peers(setup, found, guest).items()
        ]
        # The interpreter can take a minute on one guest, so it runs on the first engine only.
        program = [array(guest.read_bytes())]
        slow = [Contestant("interpreter", interpreter, program, [array(WARM_UP_GUEST)])]
        for engine in setup.engines:
            is_first = engine == setup.engines[0]
            racing = contestants + (slow if is_first and "interpreter" not in setup.without else [])
            seconds = race_guest(setup, engine, guest, racing)
            if is_first and seconds.get("clang", seconds[OURS]).median < SHORTEST_COMPARED_SECONDS:
                break
            results[engine][guest.stem] = seconds
            found.chart(guest.stem, seconds)
    quotients = [Quotient(OURS, "clang"), Quotient("weval", OURS), Quotient("interpreter", OURS)]
    found.run_table(["Guest", "Run time"], quotients, results)
    return found
