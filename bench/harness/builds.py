"""Makes modules, ours and the peers', and measures what that costs."""

import hashlib
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .engines import check_peer
from .setup import (
    BENCH,
    BenchError,
    Command,
    Samples,
    Setup,
    UnavailableError,
    find_program,
    progress,
    run,
)

PEERS = BENCH / "peers"
MOST_BUILD_MEMORY = 8 << 30
POLICY = ["--policy", "r1-s6"]
CLANG_FLAGS = ["--target=wasm32", "-O2", "-mbulk-memory", "-nostdlib", "-Wl,--no-entry"]


@dataclass(frozen=True)
class Build:
    module: Path
    seconds: Samples
    peak_mebibytes: float


def timed_build(
    setup: Setup, command: Command, module: Path, timeout: float | None = None
) -> Build:
    """Times a whole process, again and again while that is cheap."""
    # A child of Python would inherit Python's peak memory, so GNU time stands in between.
    report = setup.output("peak-memory.txt")
    limit = [find_program("prlimit"), f"--as={MOST_BUILD_MEMORY}"]
    watched: Command = [*limit, find_program("time"), "-f", "%M", "-o", report, *command]
    most_runs, allowance = (3, 0.2) if setup.quick else (21, 0.5)
    seconds: list[float] = []
    while len(seconds) < most_runs and sum(seconds) < allowance:
        start = time.perf_counter()
        run(command if seconds else watched, timeout=timeout)
        seconds.append(time.perf_counter() - start)
    return Build(module, Samples(seconds), int(report.read_text()) / 1024)


def specializing(setup: Setup, name: str, *arguments: str | Path) -> tuple[Command, Path]:
    module = setup.output(f"{name}.wasm")
    return [setup.specialize, *arguments, *POLICY, "--wasm", module], module


def specialize(setup: Setup, name: str, *arguments: str | Path) -> Build:
    return timed_build(setup, *specializing(setup, name, *arguments))


def timed_in_turns(setup: Setup, jobs: list[tuple[Command, Path]]) -> list[Build]:
    """The machine's speed drifts, and should do so for all alike."""
    rounds = [[timed_build(setup, *job) for job in jobs] for _ in range(1 if setup.quick else 3)]
    return [
        replace(turns[0], seconds=Samples([s for turn in turns for s in turn.seconds.values]))
        for turns in zip(*rounds, strict=True)
    ]


def module_of(setup: Setup, name: str, *arguments: str | Path) -> Path:
    """As `specialize`, where the build's time is of no interest."""
    command, module = specializing(setup, name, *arguments)
    run(command)
    return module


def emit(setup: Setup, name: str, source: Path, *flags: str) -> Path:
    """A module of the source as it stands, with no specialization."""
    module = setup.output(f"{name}.wasm")
    run([setup.specialize, "emit", source, *flags, "-o", module])
    return module


def cached_peer(
    setup: Setup, peer: str, name: str, inputs: list[str], make: Callable[[Path], Build]
) -> Build:
    """Builds a peer's module once. Its build time, or its running out of time, is kept with it."""
    if peer in setup.without:
        raise UnavailableError(f"{peer} was left out")
    headers = [header.read_text() for header in sorted(PEERS.glob("*.h"))]
    key = hashlib.sha256(json.dumps([CLANG_FLAGS, headers, inputs]).encode()).hexdigest()
    module = setup.cache / f"{name}.{peer}.{key[:12]}.wasm"
    record = module.with_suffix(".json")
    known: dict[str, Any] = {"gave_up_after": 0}
    if record.exists():
        known = json.loads(record.read_text())
    if known.get("gave_up_after", setup.peer_timeout) < setup.peer_timeout:
        progress(f"building {name} with {peer}")
        try:
            build = make(module)
            known = {"seconds": build.seconds.values, "peak_mebibytes": build.peak_mebibytes}
        except subprocess.TimeoutExpired:
            known = {"gave_up_after": setup.peer_timeout}
        except BenchError as failure:
            known = {"failure": str(failure)}
        record.write_text(json.dumps(known))
    if "failure" in known:
        progress(f"{record} says why {peer} failed")
        raise UnavailableError(f"{peer} gave no usable module")
    if "gave_up_after" in known:
        raise UnavailableError(f"{peer} had not finished after {known['gave_up_after']:g} s")
    return Build(module, Samples(known["seconds"]), known["peak_mebibytes"])


def timed_peer_build(setup: Setup, command: Command, module: Path) -> Build:
    build = timed_build(setup, command, module, setup.peer_timeout)
    check_peer(setup, module)
    return build


def clang_command(source: str, module: Path, *flags: str) -> Command:
    c_file = module.with_suffix(".c")
    c_file.write_text(source)
    return [find_program("clang-19"), *CLANG_FLAGS, *flags, "-I", PEERS, c_file, "-o", module]


def build_with_clang(setup: Setup, name: str, source: str, *flags: str) -> Build:
    def make(module: Path) -> Build:
        return timed_peer_build(setup, clang_command(source, module, *flags), module)

    version = run([find_program("clang-19"), "--version"])
    return cached_peer(setup, "clang", name, [version, source, *flags], make)


def build_with_weval(setup: Setup, name: str, source: str) -> Build:
    """Only weval is timed: not clang, which makes its input, and it has no snapshot to take."""
    weval = find_program("weval")

    def make(module: Path) -> Build:
        generic = module.with_suffix(".generic.wasm")
        run(clang_command(source, generic), timeout=setup.peer_timeout)
        command: Command = [weval, "weval", "-i", generic, "-o", module]
        return timed_peer_build(setup, command, module)

    return cached_peer(setup, "weval", name, [run([weval, "--version"]), source], make)
