"""Compiled Lua scripts, against Lua's interpreter in Wasm and natively, and LuaJIT's."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

from .builds import Build, timed_build
from .engines import RUNNERS, engine_program
from .report import (
    ABSENT,
    BUILD_HEADINGS,
    Findings,
    Ratio,
    build_cells,
    figure,
    ratio,
    summary_label,
    summary_text,
    times,
)
from .setup import BENCH, ROOT, BenchError, Command, Samples, Setup, progress, run

FOLDERS = [ROOT.parent / "shared/corpus/lua/bench", BENCH / "guests/lua"]
FULLY_OPTIMIZED = ["--no-liftoff", "--no-wasm-lazy-compilation"]
NATIVE_PEERS = {"Native Lua": ["lua5.4"], "LuaJIT -joff": ["luajit", "-joff"]}


def compile_command(setup: Setup, script: Path, module: Path) -> Command:
    program = ROOT / "examples/lua/compile"
    return ["env", f"SPECIALIZE={setup.specialize}", program, script, "-o", module]


def compile_script(setup: Setup, script: Path) -> Build:
    module = setup.output(f"{script.stem}.lua.wasm")
    return timed_build(setup, compile_command(setup, script, module), module)


def race_commands(setup: Setup, modules: list[Path], flags: list[str], rounds: int) -> list[Any]:
    node = [engine_program("node"), "--no-warnings", "--experimental-wasm-exnref", *flags]
    runner: Command = [RUNNERS / "race_commands.mjs", setup.output("output.txt"), str(rounds)]
    reports: list[Any] = json.loads(run([*node, *runner, *modules]))
    if len({report["output"] for report in reports}) > 1:
        raise BenchError(f"{modules[0]} and {modules[1]} disagree")
    return reports


def time_native(command: list[str], script: Path, rounds: int) -> Samples | None:
    """Nothing if the peer is absent, or lacks the script's dialect as LuaJIT may."""
    if not shutil.which(command[0]):
        return None
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        try:
            run([*command, script])
        except BenchError:
            return None
        seconds.append(time.perf_counter() - start)
    return Samples(seconds)


def long_script(setup: Setup, lines: int) -> Path:
    """The shipped scripts, again and again, each as a function."""
    texts = [path.read_text() for path in sorted(FOLDERS[-1].glob("*.lua"))]
    text, count = "local all = {}\n", 0
    while text.count("\n") < lines:
        text += f"all[{count}] = function(...)\n{texts[count % len(texts)]}end\n"
        count += 1
    script = setup.output(f"lines{lines}.lua")
    script.write_text(text)
    return script


def measure(setup: Setup) -> Findings:
    found = Findings()
    rounds = 1 if setup.quick else 3
    speedups: dict[str, list[Ratio]] = {peer: [] for peer in ["Lua in Wasm", *NATIVE_PEERS]}
    rows = []
    for script in (path for folder in FOLDERS for path in sorted(folder.glob("*.lua"))):
        progress(f"running {script.name}")
        plain = setup.output("interpreted.wasm")
        run([*compile_command(setup, script, plain), "--interpreted"])
        build = compile_script(setup, script)
        modules = [build.module, plain]
        ours, theirs = (
            Samples(report["seconds"])
            for report in race_commands(setup, modules, FULLY_OPTIMIZED, rounds)
        )
        peers = [theirs, *(time_native(peer, script, rounds) for peer in NATIVE_PEERS.values())]
        cells = []
        for ratios, peer in zip(speedups.values(), peers, strict=True):
            ratios += [ratio(peer, ours)] if peer else []
            cells.append(str(ratios[-1]) if peer else ABSENT)
        cold = [r["compiling"] + r["seconds"][0] for r in race_commands(setup, modules, [], 1)]
        cold_ratio = f"{figure(cold[1] / cold[0])}×"
        rows.append([script.stem, times(ours), *cells, cold_ratio, times(build.seconds)])
    summaries = [summary_text(ratios, less_is_better=False) for ratios in speedups.values()]
    found.table(
        ["Script", "Run time", *(f"{peer} ÷ ours" for peer in speedups), "Cold", "Build time"],
        [*rows, [summary_label("All"), "", *summaries, "", ""]],
    )
    sizes = [100, 1000] if setup.quick else [500, 5000]
    found.table(
        ["Script", *BUILD_HEADINGS],
        [
            [f"{lines:,} lines", *build_cells(compile_script(setup, long_script(setup, lines)))]
            for lines in sizes
        ],
    )
    return found
