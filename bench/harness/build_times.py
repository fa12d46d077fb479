"""Whole processes that make a module: ours, an earlier release's, clang's and weval's."""

from pathlib import Path

from . import brainfuck, filters
from .builds import Build, specializing, timed_in_turns
from .report import BUILD_HEADINGS, OURS, Findings, Quotient, build_cells, summary_label
from .setup import Setup, progress


def measure(setup: Setup) -> Findings:
    found = Findings()
    quotients = [Quotient(peer, OURS) for peer in ["baseline", "clang", "weval"]]
    rows, workloads = [], []

    def add(guest: Path, arguments: list[str | Path], builds: dict[str, Build]) -> None:
        progress(f"timing the build of {guest.name}")
        jobs = {OURS: specializing(setup, guest.stem, *arguments)}
        if setup.baseline:
            module = setup.output("baseline.wasm")
            jobs["baseline"] = [setup.baseline, *arguments, "--wasm", module], module
        builds |= zip(jobs, timed_in_turns(setup, list(jobs.values())), strict=True)
        seconds = {name: build.seconds for name, build in builds.items()}
        workloads.append(seconds)
        rows.append([guest.stem, *build_cells(builds[OURS]), *(q.cell(seconds) for q in quotients)])

    for guest in setup.guests:
        add(guest, brainfuck.arguments_for(guest), brainfuck.build_peers(setup, found, guest))
    for guest in filters.GUESTS:
        arguments: list[str | Path] = [filters.INTERPRETER, "--static", f"program=@{guest}"]
        add(guest, arguments, filters.build_peers(setup, found, guest))
    rows.append([summary_label("All"), "", "", "", *(q.summary(workloads) for q in quotients)])
    found.table(["Guest", *BUILD_HEADINGS, *(q.heading() for q in quotients)], rows)
    return found
