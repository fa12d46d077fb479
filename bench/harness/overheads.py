"""What the stack budget and an idle handler cost."""

from .builds import specialize
from .engines import Contestant, i64, race
from .report import Findings, ratio, times
from .setup import BENCH, BenchError, Setup

PROGRAMS = BENCH / "programs"
NO_STACK_BUDGET = ["--stack-budget", str(2**32 - 1)]
FIB_ARGUMENT = 27


def measure(setup: Setup) -> Findings:
    def contestant(name: str, program: str, *flags: str) -> Contestant:
        build = specialize(setup, f"fib.{name}", PROGRAMS / f"{program}.stage", *flags)
        return Contestant(name, build.module, [i64(FIB_ARGUMENT)])

    pairs = {
        "Stack budget": [
            contestant("counted", "fib"),
            contestant("unchecked", "fib", *NO_STACK_BUDGET),
        ],
        "Handler in every call": [
            contestant("guarded", "fib_guarded", "--exceptions"),
            contestant("unguarded", "fib", "--exceptions"),
        ],
    }
    rows = []
    for feature, (with_it, without_it) in pairs.items():
        if with_it.module.stat().st_size <= without_it.module.stat().st_size:
            raise BenchError(f"{with_it.module} has lost the code whose cost is to be measured")
        for engine in setup.engines:
            # The Node of most distributions lacks Wasm 3.0's exceptions.
            if engine == "node" and with_it.name == "guarded":
                continue
            seconds = race(setup, engine, [with_it, without_it]).seconds
            taken = seconds[with_it.name]
            rows.append(
                [feature, engine, times(taken), str(ratio(taken, seconds[without_it.name]))]
            )
    found = Findings()
    found.table(["Feature", "Engine", f"fib({FIB_ARGUMENT})", "With ÷ without"], rows)
    return found
