"""Measures Stagecraft beside its peers, and prints Markdown. Each cell is minimum / median."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

from . import (
    arrays,
    brainfuck,
    branch_mix,
    build_times,
    ebpf,
    filters,
    growth,
    idioms,
    large,
    lua,
    native,
    overheads,
    proofs,
    rv32,
    wasm_input,
)
from .chart import draw_chart
from .engines import ENGINES, engine_version
from .report import Findings
from .setup import BENCH, ROOT, BenchError, Setup, UnavailableError, progress, run

DOCUMENT = ROOT / "docs/performance.md"
CHARTED_SECTIONS = ["branch_mix", "brainfuck", "filters"]


def measure_tasks(setup: Setup) -> Findings:
    flags = ["--quick"] if setup.quick else []
    table = run(["env", f"SPECIALIZE={setup.specialize}", BENCH / "tasks/run", *flags])
    return Findings([table.strip()])


SECTIONS: dict[str, Callable[[Setup], Findings]] = {
    "builds": build_times.measure,
    "growth": growth.measure,
    "branch_mix": branch_mix.measure,
    "brainfuck": brainfuck.measure,
    "idioms": idioms.measure,
    "arrays": arrays.measure,
    "filters": filters.measure,
    "ebpf": ebpf.measure,
    "rv32": rv32.measure,
    "lua": lua.measure,
    "wasm_input": wasm_input.measure,
    "native": native.measure,
    "large": large.measure,
    "overheads": overheads.measure,
    "tasks": measure_tasks,
    "proofs": proofs.measure,
}


def names_among(known: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.lower().split(",")
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return names

    return parse


def guest_files(text: str) -> list[Path]:
    path = Path(text).resolve()
    files = [path] if path.is_file() else sorted([*path.glob("*.b"), *path.glob("*.bf")])
    if not files:
        raise argparse.ArgumentTypeError(f"{text} is neither a file nor a folder with .b files")
    return files


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        type=names_among(list(SECTIONS)),
        help=f"of {', '.join(SECTIONS)}; all by default",
    )
    add("--quick", action="store_true", help="few samples and small sizes, to see that it works")
    add(
        "--guests",
        action="extend",
        type=guest_files,
        metavar="PATH",
        help="a Brainfuck program or a folder of them, in place of those shipped; may be repeated",
    )
    add(
        "--engines",
        type=names_among(list(ENGINES)),
        default=list(ENGINES),
        metavar="A,B",
        help=f"of {', '.join(ENGINES)}; the chart shows the first",
    )
    add(
        "--without",
        type=names_among(["clang", "weval", "interpreter"]),
        default=[],
        metavar="A,B",
        help="leave out clang, weval or the unspecialized interpreters",
    )
    add(
        "--specialize",
        type=Path,
        default=ROOT / "build/bin/specialize",
        metavar="PROGRAM",
        help="the program to measure",
    )
    add("--baseline", type=Path, metavar="PROGRAM", help="an earlier release, for build times")
    add(
        "--cache",
        type=Path,
        default=ROOT / "build/bench",
        metavar="FOLDER",
        help="holds the modules and the chart",
    )
    add(
        "--peer-timeout", type=float, default=120, metavar="SECONDS", help="for one build by a peer"
    )
    add("--update-docs", action="store_true", help="put the tables and the chart into docs/")
    options = parser.parse_args()
    if not options.specialize.is_file():
        parser.error(f"{options.specialize} does not exist; build it, or pass --specialize")
    return options


def installed_engines(wanted: list[str]) -> tuple[list[str], str]:
    """Those of the wanted engines that are present, and a sentence on the machine."""
    present, notes = [], []
    for engine in wanted:
        try:
            notes.append(f"{engine} {engine_version(engine)} ({ENGINES[engine]})")
            present.append(engine)
        except UnavailableError as reason:
            notes.append(f"{engine} skipped ({reason})")
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    processor = model[1] if model else platform.machine()
    return present, (
        f"Measured on {os.cpu_count()} cores of {processor}, at a load average of "
        f"{os.getloadavg()[0]:.1f} beforehand, with {', '.join(notes)}."
    )


def update_document(tables: dict[str, str]) -> None:
    for name, table in tables.items():
        page = DOCUMENT.with_name("proofs.md") if name == "proofs" else DOCUMENT
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        text = page.read_text()
        page.write_text(text[: text.index(start)] + f"{start}{table}\n" + text[text.index(end) :])


def main() -> int:
    options = parse_options()
    engines, machine = installed_engines(options.engines)
    if not engines:
        sys.exit(f"bench/run: there is no engine to run on. {machine}")
    guests = options.guests or guest_files(str(BENCH / "guests/brainfuck"))
    setup = Setup(
        options.specialize.resolve(),
        options.baseline and options.baseline.resolve(),
        engines,
        guests,
        set(options.without),
        options.quick,
        options.cache.resolve(),
        options.peer_timeout,
    )
    setup.cache.mkdir(parents=True, exist_ok=True)
    sections = [name for names in options.sections for name in names] or list(SECTIONS)
    if setup.quick:
        machine += " This was a quick run, with too few samples to rely on."
    print(machine)
    tables = {"machine": machine}
    bars: dict[str, dict[str, float]] = {}
    for name in sections:
        progress(f"section {name}")
        try:
            found = SECTIONS[name](setup)
        except (BenchError, UnavailableError) as failure:
            print(f"bench/run: section {name} failed: {failure}", file=sys.stderr)
            continue
        tables[name] = found.markdown()
        bars |= found.bars
        print(f"\n## {name}\n\n{tables[name]}", flush=True)

    if bars:
        title = (
            f"Median run time on {engines[0]}, relative to Stagecraft (log scale; less is better)"
        )
        is_whole = all(name in tables for name in CHARTED_SECTIONS)
        chart = (
            DOCUMENT.with_suffix(".svg")
            if options.update_docs and is_whole
            else setup.output("chart.svg")
        )
        chart.write_text(draw_chart(title, bars))
        progress(f"wrote {chart}")
    if options.update_docs:
        update_document(tables)
    return 0 if all(name in tables for name in sections) else 1


sys.exit(main())
