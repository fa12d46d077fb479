"""The CoreVM0 kernel, against hand-written C and a C interpreter of the same bytecode."""

import struct
from functools import partial
from pathlib import Path

from .builds import PEERS, build_with_clang, module_of
from .engines import Contestant, array, i64, race
from .report import OURS, Findings, ratio_text, times
from .setup import ROOT, Setup, run

ELEMENTS = 4096
PASSES = 100


def bytecode_initializer(setup: Setup, image: Path) -> str:
    """The disassembly's instructions as C initializers. A label there is L and an index."""
    rows = []
    for line in run([setup.specialize, "show", image, "--format", "bytecode"]).splitlines():
        if line.startswith("  "):
            opcode, immediate = [*line.split(";")[0].split(), "0"][:2]
            member = "real" if opcode == "ConstF64" else "integer"
            rows.append(f"{{{opcode}, {{.{member} = {immediate.removeprefix('L')}}}}}")
    return ", ".join(rows)


def measure(setup: Setup) -> Findings:
    found = Findings()
    image = setup.output("image.bin")
    run([setup.specialize, "asm", ROOT / "examples/corevm/branch_mix.cvm", "-o", image])
    sources = {
        "clang": (PEERS / "branch_mix.c").read_text(),
        "C interpreter": f"#define PROGRAM {bytecode_initializer(setup, image)}\n"
        + (PEERS / "corevm_interpreter.c").read_text(),
    }
    values = struct.pack(f"<{ELEMENTS}d", *(k * 37 % 101 / 8 for k in range(ELEMENTS)))
    arguments = [array(values, 8), i64(PASSES)]
    contestants = [Contestant(OURS, module_of(setup, "branch_mix", image), arguments)]
    for name, source in sources.items():
        if peer := found.optional(name, partial(build_with_clang, setup, "branch_mix", source)):
            contestants.append(Contestant(name, peer.module, arguments))

    rows = []
    for engine in setup.engines:
        seconds = race(setup, engine, contestants).seconds
        found.chart("branch_mix", seconds)
        ours = seconds[OURS]
        rows.append(
            [
                engine,
                times(ours.per(ELEMENTS * PASSES)),
                ratio_text(ours, seconds.get("clang")),
                ratio_text(seconds.get("C interpreter"), ours),
            ]
        )
    found.table(["Engine", "Per element", "Ours ÷ hand-written C", "C interpreter ÷ ours"], rows)
    return found
