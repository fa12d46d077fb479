"""The four-task bakery: exploring it beside SPIN, and running it as Wasm beside the interpreter."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BAKERY = [str(ROOT / "examples/tasks/bakery.stage"), "--static", "n=4"]
ENGINES = {"node": ["node"], "deno": ["deno", "run", "--allow-read"], "bun": ["bun"]}
DIRECTIONS = ["forward", "inverse"]
MAX_SECONDS = 2
MAX_MIB = 256
MIN_SPEEDUP = 5

Sample = dict[str, float]


@dataclass
class Measured:
    output: str
    seconds: float
    mib: float


def measure(command: list[str], folder: Path) -> Measured:
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed:\n{output}")
    return Measured(output, time.perf_counter() - start, usage.ru_maxrss / 1024)


def spread(values: list[float], digits: int) -> str:
    return f"{min(values):.{digits}f} / {statistics.median(values):.{digits}f}"


def count_states(output: str) -> int:
    """Both tools must have found no failure."""
    if output.startswith("{"):
        return int(json.loads(output)["states"])
    found = re.search(r"errors: 0\s+(\d+) states, stored", output)
    if found is None:
        sys.exit(f"SPIN did not verify the model:\n{output}")
    return int(found[1])


def build_verifier(folder: Path) -> dict[str, list[str]]:
    if shutil.which("spin") is None:
        print("SPIN is not installed, so it is left out.\n")
        return {}
    shutil.copy(HERE / "bakery.pml", folder)
    # Without -o2, SPIN leaves `turns` out of the state, because nothing reads it.
    generate = measure(["spin", "-o2", "-a", "bakery.pml"], folder)
    compiled = measure(["cc", "-O2", "-w", "-DSAFETY", "pan.c", "-o", "pan"], folder)
    build_seconds = generate.seconds + compiled.seconds
    print(f"SPIN's times leave out the {build_seconds:.1f} s it takes to build a verifier.\n")
    # A table of 2^20 slots fits this model; the default one would only add to SPIN's memory.
    return {"SPIN": ["./pan", "-w20"]}


def compare_explorers(specialize: str, rounds: int, folder: Path) -> bool:
    commands = {"specialize": [specialize, "tasks", "explore", *BAKERY, "--json"]}
    commands |= build_verifier(folder)
    results: dict[str, list[Measured]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            results[name].append(measure(command, folder))
    ours = results["specialize"]
    print("| Explorer | States | Seconds, min / median | Peak MiB | Time over ours, min / median |")
    print("|---|---|---|---|---|")
    for name, runs in results.items():
        ratios = [run.seconds / own.seconds for run, own in zip(runs, ours, strict=True)]
        seconds = spread([run.seconds for run in runs], 3)
        peak = max(run.mib for run in runs)
        states = count_states(runs[0].output)
        print(f"| {name} | {states:,} | {seconds} | {peak:.0f} | {spread(ratios, 2)} |")
    if len({count_states(runs[0].output) for runs in results.values()}) != 1:
        sys.exit("The explorers disagree on the number of states.")
    fast = statistics.median(run.seconds for run in ours) < MAX_SECONDS
    return fast and max(run.mib for run in ours) < MAX_MIB


def speed_ups(slow: list[Sample], fast: list[Sample], directions: list[str]) -> list[float]:
    return [
        sum(before[d] for d in directions) / sum(after[d] for d in directions)
        for before, after in zip(slow, fast, strict=True)
    ]


def compare_modules(specialize: str, rounds: int, folder: Path) -> list[str]:
    """Gives the runs that miss the target."""
    for arguments in (
        ["emit", *BAKERY, "-o", "interpreter.wasm"],
        [*BAKERY, "--wasm", "scope.wasm"],
        ["tasks", "run", *BAKERY, "-o", "run.witness"],
        ["run.witness", "--wasm", "path.wasm"],
    ):
        measure([specialize, *arguments], folder)
    layout = measure([specialize, "tasks", "show", *BAKERY, "--json"], folder).output
    modules = ["interpreter", "scope", "path"]
    script = [str(HERE / "round_trips.mjs"), layout, str(rounds), *(f"{m}.wasm" for m in modules)]
    print("\nRuns of 81 events, each one call from JavaScript. Cells give min / median.\n")
    print("| Engine | Module | Forward, ns | Inverse, ns | Speed-up: forward | inverse | both |")
    print("|---|---|---|---|---|---|---|")
    missed = []
    for engine, command in ENGINES.items():
        if shutil.which(engine) is None:
            continue
        samples: list[list[Sample]] = json.loads(measure([*command, *script], folder).output)
        interpreter = [sample[0] for sample in samples]
        for index, module in enumerate(modules):
            own = [sample[index] for sample in samples]
            times = [spread([sample[direction] for sample in own], 0) for direction in DIRECTIONS]
            ratios = [speed_ups(interpreter, own, [direction]) for direction in DIRECTIONS]
            both = speed_ups(interpreter, own, DIRECTIONS)
            cells = [engine, module, *times, *(spread(ratio, 1) for ratio in [*ratios, both])]
            print(f"| {' | '.join(cells)} |")
            missed += [
                f"{module} {direction} on {engine}"
                for direction, ratio in zip(DIRECTIONS, ratios, strict=True)
                if index != 0 and statistics.median(ratio) < MIN_SPEEDUP
            ]
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="take 3 samples instead of 11")
    rounds = 3 if parser.parse_args().quick else 11
    specialize = str(Path(os.environ.get("SPECIALIZE", ROOT / "build/bin/specialize")).resolve())
    with tempfile.TemporaryDirectory() as folder:
        explored = compare_explorers(specialize, rounds, Path(folder))
        missed = compare_modules(specialize, rounds, Path(folder))
    print(f"\nExplored in under {MAX_SECONDS} s and {MAX_MIB} MiB: {'yes' if explored else 'NO'}")
    verdict = f"all but {', '.join(missed)}" if missed else "all"
    print(f"\nAt least {MIN_SPEEDUP} times faster than the interpreter: {verdict}")


if __name__ == "__main__":
    main()
