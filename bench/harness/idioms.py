"""Generated Brainfuck arithmetic, against clang on a direct translation."""

from . import brainfuck
from .builds import module_of
from .engines import Contestant
from .idiom_guests import IDIOMS, idiom_guest, name_of
from .report import OURS, Findings, Quotient, Results, ratio
from .setup import Setup

# The optimizer was not tuned on these.
MIXTURES = range(600, 612)
SHOWN = 4


def measure(setup: Setup) -> Findings:
    results: Results = {engine: {} for engine in setup.engines}
    seeds = [*range(len(IDIOMS)), *MIXTURES]
    for seed in seeds[::6] if setup.quick else seeds:
        guest = setup.output(f"{name_of(seed)}.b")
        guest.write_text(idiom_guest(seed))
        contestants = [
            Contestant(OURS, module_of(setup, guest.stem, *brainfuck.arguments_for(guest))),
            Contestant("clang", brainfuck.build_translation(setup, guest).module),
        ]
        for engine in setup.engines:
            results[engine][guest.stem] = brainfuck.race_guest(setup, engine, guest, contestants)
    first = results[setup.engines[0]]
    slowest = sorted(first, key=lambda n: -ratio(first[n][OURS], first[n]["clang"]).of_medians)
    found = Findings()
    headings = [f"The worst {SHOWN} of {len(first)}", "Run time"]
    found.run_table(headings, [Quotient(OURS, "clang")], results, slowest[:SHOWN])
    return found
