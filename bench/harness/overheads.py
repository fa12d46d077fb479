"""What the stack budget and an idle handler cost."""

from .builds import module_of
from .engines import Contestant, i64, race
from .report import ABSENT, Findings, ratio
from .setup import BENCH, BenchError, Setup

PROGRAMS = BENCH / "programs"
NO_STACK_BUDGET = ["--stack-budget", str(2**32 - 1)]
ARGUMENTS = {"fib": 27, "fib_guarded": 27, "calls_in_loop": 50_000}


def measure(setup: Setup) -> Findings:
    def contestant(name: str, program: str, *flags: str) -> Contestant:
        module = module_of(setup, f"{program}.{name}", PROGRAMS / f"{program}.stage", *flags)
        return Contestant(name, module, [i64(ARGUMENTS[program])])

    pairs = {
        "Stack budget, fib(27)": [
            contestant("counted", "fib"),
            contestant("unchecked", "fib", *NO_STACK_BUDGET),
        ],
        "One handler around 50,000 calls": [
            contestant("guarded", "calls_in_loop", "--exceptions", "--static", "guarded=true"),
            contestant("unguarded", "calls_in_loop", "--exceptions", "--static", "guarded=false"),
        ],
        "A handler in every call of fib(27)": [
            contestant("guarded", "fib_guarded", "--exceptions"),
            contestant("unguarded", "fib", "--exceptions"),
        ],
    }
    rows = []
    for feature, (with_it, without_it) in pairs.items():
        cells = []
        if with_it.module.stat().st_size <= without_it.module.stat().st_size:
            raise BenchError(f"{with_it.module} has lost the code whose cost is to be measured")
        for engine in setup.engines:
            # The Node of most distributions lacks Wasm 3.0's exceptions.
            if engine == "node" and with_it.name == "guarded":
                cells.append(ABSENT)
                continue
            seconds = race(setup, engine, [with_it, without_it]).seconds
            cells.append(str(ratio(seconds[with_it.name], seconds[without_it.name])))
        rows.append([feature, *cells])
    found = Findings()
    found.table(["With ÷ without", *setup.engines], rows)
    return found
