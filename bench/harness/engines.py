"""Races modules against each other in one engine process."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from .setup import BENCH, BenchError, Command, Samples, Setup, UnavailableError, find_program, run

RUNNERS = BENCH / "runners"
ENGINES = {"node": "V8", "deno": "V8", "bun": "JavaScriptCore", "wasmtime": "Cranelift"}

# An argument of `main` as the runners take it.
Argument = dict[str, str | int]


def i32(value: int) -> Argument:
    return {"i32": value}


def i64(value: int) -> Argument:
    return {"i64": value}


def array(data: bytes, element_size: int = 1) -> Argument:
    return {"hex": data.hex(), "count": len(data) // element_size}


@dataclass(frozen=True)
class Contestant:
    name: str
    module: Path
    arguments: list[Argument] = field(default_factory=list)
    # For a module so slow that it had better reach the optimizing tier on a smaller job.
    warm_up_arguments: list[Argument] | None = None


@dataclass(frozen=True)
class Race:
    seconds: dict[str, Samples]
    # Compiling and the first call, once.
    cold_seconds: dict[str, float]
    # Calls 2 to 10, which on some engines still run in the baseline tier.
    early_seconds: dict[str, Samples]
    result: str
    output: bytes


def engine_program(engine: str) -> str:
    program, variable = ("python3", "PYTHON") if engine == "wasmtime" else (engine, engine.upper())
    return find_program(os.environ.get(f"STAGECRAFT_{variable}") or program)


def engine_version(engine: str) -> str:
    """Raises UnavailableError if the engine is absent."""
    if engine != "wasmtime":
        words = run([engine_program(engine), "--version"]).split()
        return next(word.lstrip("v") for word in words if "." in word)
    probe = "import importlib.metadata as m; print(m.version('wasmtime'))"
    try:
        return run([engine_program(engine), "-c", probe]).strip()
    except BenchError as failure:
        raise UnavailableError("the Python package wasmtime is not installed") from failure


def script_command(engine: str, script: str) -> Command:
    flags = ["run", "--allow-read"] if engine == "deno" else []
    return [engine_program(engine), *flags, RUNNERS / script]


def check_peer(setup: Setup, module: Path) -> None:
    """Raises BenchError for a module that cannot race, if a JavaScript engine is there to ask."""
    if engine := next((name for name in setup.engines if name != "wasmtime"), None):
        run([*script_command(engine, "check_peer.mjs"), module])


def race(setup: Setup, engine: str, contestants: list[Contestant], stdin: bytes = b"") -> Race:
    """Interleaves calls of each `main`, and insists that all give the same result and output."""
    job = {
        "input": stdin.hex(),
        "warm_up_seconds": 0.05 if setup.quick else 0.2,
        "seconds_each": 0.1 if setup.quick else 0.5,
        "least_samples": 1 if setup.quick else 3,
        "slow_seconds": 5,
        "contestants": [
            {
                "module": str(contestant.module),
                "arguments": contestant.arguments,
                "warm_up_arguments": contestant.warm_up_arguments or contestant.arguments,
            }
            for contestant in contestants
        ],
    }
    job_file = setup.output("job.json")
    job_file.write_text(json.dumps(job))
    runner = "race_wasmtime.py" if engine == "wasmtime" else "race.mjs"
    reports = json.loads(run([*script_command(engine, runner), job_file]))
    first = reports[0]
    for contestant, report in zip(contestants, reports, strict=True):
        if (report["result"], report["output"]) != (first["result"], first["output"]):
            raise BenchError(
                f"on {engine}, {contestant.module} and {contestants[0].module} disagree"
            )
    named = {c.name: report for c, report in zip(contestants, reports, strict=True)}
    return Race(
        {name: Samples(report["seconds"]) for name, report in named.items()},
        {name: report["cold"] for name, report in named.items()},
        {name: Samples(report["early"]) for name, report in named.items()},
        first["result"],
        bytes.fromhex(first["output"]),
    )
