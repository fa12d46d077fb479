"""C output, against direct translations under the same compiler, libpcap and LightGBM."""

import json
import re
import shutil
import sys
from pathlib import Path

from . import brainfuck, filters
from .builds import PEERS, POLICY, Build, timed_build
from .report import Findings, ratio, ratio_text, summary_label, summary_text, times
from .setup import BENCH, ROOT, BenchError, Command, Samples, Setup, UnavailableError, run

COMPILERS = ["gcc", "clang-19"]
MODEL_INTERPRETER = ROOT / "examples/lightgbm/lightgbm.stage"
MODEL_FEATURES, MODEL_ROWS = 28, 4_096


def write_c(setup: Setup, interpreter: Path, static: str) -> Build:
    source = setup.output("guest.c")
    command: Command = [setup.specialize, interpreter, "--static", static, *POLICY, "--c", source]
    return timed_build(setup, command, source)


def compile_c(setup: Setup, compiler: str, source: Path) -> Build:
    built = source.with_suffix(".o")
    # At some offsets a short function takes a fifth longer, so all start alike.
    flags = ["-O2", "-falign-functions=64", "-c", "-I", PEERS]
    return timed_build(setup, [compiler, *map(str, flags), source, "-o", built], built)


def compile_translation(setup: Setup, compiler: str, text: str) -> Build:
    source = setup.output("translated.c")
    source.write_text(text)
    return compile_c(setup, compiler, source)


def race(
    setup: Setup, compiler: str, workload: str, linked: Command, arguments: Command
) -> dict[str, Samples]:
    """The first of the arguments is the number of samples."""
    program = setup.output("race")
    sources = [PEERS / "native_race.c", PEERS / f"native_{workload}.c"]
    run([compiler, "-O2", "-falign-functions=64", "-iquote", program.parent, *sources, *linked,
         "-lm", "-o", program])  # fmt: skip
    found = re.findall(r"^(\w+) (\d+) ([\d.]+)$", run([program, *arguments]), re.MULTILINE)
    if len({result for _, result, _ in found}) != 1:
        raise BenchError(f"the contestants disagree on {arguments}")
    return {name: Samples([float(s) for n, _, s in found if n == name]) for name, _, _ in found}


def measure_filters(setup: Setup, found: Findings, compilers: list[str]) -> None:
    batch = setup.output("packets.bin")
    batch.write_bytes(filters.make_batch())
    entry = "uint32_t translated(const uint8_t* p, uint32_t n) { return filter(p, n); }"
    rows = []
    for file in filters.GUESTS:
        source = write_c(setup, filters.INTERPRETER, f"program=@{file}").module
        for compiler in compilers:
            ours = compile_c(setup, compiler, source).module
            peer = compile_translation(setup, compiler, filters.translation(file) + entry).module
            samples = "20" if setup.quick else "500"
            took = race(setup, compiler, "filters", [ours, peer, "-lpcap"], [samples, batch, file])
            per_packet = times(took["ours"].per(filters.PACKETS * filters.ROUNDS))
            ratios = ratio(took["ours"], took["translated"]), ratio(took["libpcap"], took["ours"])
            rows.append([file.stem, compiler, per_packet, *map(str, ratios)])
    found.table(["Filter", "Compiler", "Per packet", "Ours ÷ translation", "libpcap ÷ ours"], rows)


def measure_brainfuck(setup: Setup, found: Findings, compilers: list[str]) -> None:
    rows = []
    for compiler in compilers:
        ratios = []
        for guest in setup.guests:
            commands = brainfuck.commands_of(guest)
            written = write_c(setup, brainfuck.INTERPRETER, f"program=@{guest}")
            ours = compile_c(setup, compiler, written.module)
            peer = compile_translation(setup, compiler, brainfuck.translation(commands))
            given = guest.with_suffix(".in")
            arguments: Command = [
                "1" if setup.quick else "5",
                given if given.exists() else "/dev/null",
            ]
            took = race(setup, compiler, "brainfuck", [ours.module, peer.module], arguments)
            ratios.append(ratio(took["ours"], took["translated"]))
            cells = [times(took["ours"]), str(ratios[-1]), times(ours.seconds)]
            if compiler == compilers[0]:
                rows.append([guest.stem, *cells, ratio_text(peer.seconds, ours.seconds)])
        summary = summary_text(ratios, less_is_better=True)
        rows.append([summary_label(compiler), "", summary, "", ""])
    headings = ["Run time", "Ours ÷ translation", "Compile time", "Translation's ÷ ours"]
    found.table([f"Guest, with {compilers[0]}", *headings], rows)


def measure_models(setup: Setup, found: Findings, compilers: list[str]) -> None:
    model, data = setup.output("model.txt"), setup.output("rows.bin")
    rows = []
    for kind in ["numeric", "mixed"]:
        try:
            trainer = BENCH / "runners/train_model.py"
            library = run([sys.executable, trainer, kind, model, data]).strip()
        except BenchError:
            found.skipped.append("- Skipped the models: they need the Python package `lightgbm`.")
            return
        written = write_c(setup, MODEL_INTERPRETER, f"model=@{model}")
        for compiler in compilers:
            ours = compile_c(setup, compiler, written.module)
            linked: Command = [ours.module, library, f"-Wl,-rpath,{Path(library).parent}"]
            arguments: Command = ["3" if setup.quick else "21", model, str(MODEL_FEATURES), data]
            took = race(setup, compiler, "model", linked, arguments)
            cells = [
                times(took["ours"].per(MODEL_ROWS)),
                ratio_text(took["lightgbm"], took["ours"]),
            ]
            rows.append([kind, compiler, *cells, times(written.seconds), times(ours.seconds)])
    headings = ["Per row", "LightGBM ÷ ours", "`specialize`", "Compile time"]
    found.table(["Model", "Compiler", *headings], rows)


def measure_library(setup: Setup, found: Findings) -> None:
    library = setup.specialize.parent.parent / "lib/libstagecraft.so"
    files = filters.GUESTS
    runner = BENCH / "runners/time_library.py"
    environment = [f"PYTHONPATH={ROOT / 'examples/c-api'}", f"STAGECRAFT_LIBRARY={library}"]
    taken = json.loads(
        run(["env", *environment, sys.executable, runner, filters.INTERPRETER, *files])
    )
    rows = [
        [file.stem, times(Samples(seconds))] for file, seconds in zip(files, taken, strict=True)
    ]
    found.table(["Filter", "To a module, through the C API"], rows)


def measure(setup: Setup) -> Findings:
    compilers = [compiler for compiler in COMPILERS if shutil.which(compiler)]
    if not compilers:
        raise UnavailableError("no C compiler is installed")
    found = Findings()
    measure_filters(setup, found, compilers)
    measure_brainfuck(setup, found, compilers)
    measure_models(setup, found, compilers)
    measure_library(setup, found)
    return found
