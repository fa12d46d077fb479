"""Interpreters that come as Wasm, against those in `.stage`, and against weval on its own input."""

import json
import struct
from pathlib import Path

from . import brainfuck, filters
from .builds import Build, build_with_weval, clang_command, module_of, specialize
from .engines import Argument, Contestant, array, i64, race, script_command
from .report import OURS, Findings, ratio_text, times
from .setup import ROOT, Samples, Setup, progress, run


def build_example(setup: Setup, name: str) -> Path:
    module = setup.output(f"{name}.generic.wasm")
    run([ROOT / "examples/wasm-input/build", name, module])
    return module


def libpcap_rows(setup: Setup, engine: str) -> list[list[str]]:
    interpreter = build_example(setup, "bpf_filter")
    batch, code = setup.output("packets.bin"), setup.output("filter.bin")
    batch.write_bytes(filters.make_batch())
    rows = []
    for file in filters.GUESTS:
        instructions = filters.instructions_of(file)
        code.write_bytes(b"".join(struct.pack("<HBBI", *fields) for fields in instructions))
        given = ["--entry", "pcap_filter", "--static", f"0=@{code}"]
        ours = specialize(setup, f"{file.stem}.libpcap", interpreter, *given)
        peer = specialize(setup, file.stem, filters.INTERPRETER, "--static", f"program=@{file}")
        passes = "20" if setup.quick else "500"
        runner = [*script_command(engine, "race_filters.mjs"), batch, passes]
        staged, lifted = map(Samples, json.loads(run([*runner, peer.module, ours.module])))
        cells = [times(lifted), ratio_text(lifted, staged), times(ours.seconds)]
        rows.append(["libpcap's `bpf_filter.c`", file.stem, *cells])
    return rows


def rust_rows(setup: Setup, engine: str) -> list[list[str]]:
    interpreter = build_example(setup, "brainfuck")
    rows = []
    for path in setup.guests:
        progress(f"running {path.name} on the interpreter in Rust")
        given = ["--entry", "run", "--static", f"0=@{path}", "--static", f"1={path.stat().st_size}"]
        ours = specialize(setup, f"{path.stem}.rust", interpreter, *given)
        staged = module_of(setup, path.stem, *brainfuck.arguments_for(path))
        contestants = [Contestant(OURS, ours.module), Contestant("stage", staged)]
        seconds = brainfuck.race_guest(setup, engine, path, contestants)
        cells = [times(seconds[OURS]), ratio_text(seconds[OURS], seconds["stage"])]
        rows.append(["`brainfuck.rs`", path.stem, *cells, times(ours.seconds)])
    return rows


def weval_rows(setup: Setup, engine: str, found: Findings) -> list[list[str]]:
    batch = [array(filters.make_batch()), i64(filters.ROUNDS)]
    jobs: list[tuple[Path, str, list[Argument]]] = [
        (file, filters.weval_source(file), batch) for file in filters.GUESTS
    ]
    jobs += [(p, brainfuck.weval_source(brainfuck.commands_of(p)), []) for p in setup.guests]

    def row(path: Path, source: str, arguments: list[Argument]) -> list[str]:
        name = path.stem
        peer: Build | None = found.optional(name, lambda: build_with_weval(setup, name, source))
        if not peer:
            return []
        annotated = setup.output(f"{name}.annotated.wasm")
        run(clang_command(source, annotated))
        ours = specialize(setup, f"{name}.requested", annotated)
        contestants = [
            Contestant(OURS, ours.module, arguments),
            Contestant("weval", peer.module, arguments),
        ]
        given = brainfuck.companion(path, ".in") or b""
        seconds = race(setup, engine, contestants, given).seconds
        runs = [times(seconds[OURS]), ratio_text(seconds["weval"], seconds[OURS])]
        return [name, *runs, times(ours.seconds), ratio_text(peer.seconds, ours.seconds)]

    return [cells for job in jobs if (cells := row(*job))]


def measure(setup: Setup) -> Findings:
    found = Findings()
    engine = next((name for name in setup.engines if name != "wasmtime"), "node")
    found.table(
        ["Interpreter", "Guest", "Run time", "÷ that of the `.stage` one", "Build time"],
        libpcap_rows(setup, engine) + rust_rows(setup, engine),
    )
    found.table(
        ["Annotated for weval", "Run time", "weval ÷ ours", "Build time", "weval ÷ ours"],
        weval_rows(setup, engine, found),
    )
    return found
