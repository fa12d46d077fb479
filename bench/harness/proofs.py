"""What `specialize prove` says of filters, of their mutants and of larger guests, and how soon."""

import json
import random
import re
import statistics
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .large import FOREST, random_tree
from .report import Findings, figure
from .setup import BENCH, ROOT, BenchError, Setup, find_program, progress, run

CASES = ROOT.parent / "shared/corpus/bpf/cases.json"
VERDICTS = ["proved", "bounded", "unknown", "refuted"]
MUTANTS = 300
# Each operator may become any other of its group.
OPERATORS = [
    ["add", "sub", "mul"],
    ["and", "or", "xor"],
    ["shl", "shr_u", "rotl"],
    ["eq", "ne", "lt_u", "le_u", "gt_u", "ge_u"],
    ["lt_s", "le_s", "gt_s", "ge_s"],
    ["div_u", "rem_u"],
    ["load", "load8_u", "load16_u"],
]


@dataclass(frozen=True)
class Attempt:
    verdict: str
    seconds: float
    cause: str


def build(setup: Setup, name: str, source: Path, *options: str) -> Path:
    """Gives the bundle. Its module lies beside it."""
    bundle = setup.output(f"{name}.bundle")
    run([setup.specialize, source, *options, "-o", bundle, "--wasm", bundle.with_suffix(".wasm")])
    return bundle


def prove(setup: Setup, bundle: Path, module: Path | None = None) -> Attempt:
    options = ["--wasm", str(module)] if module else []
    start = time.perf_counter()
    done = subprocess.run(
        [setup.specialize, "prove", bundle, "--json", *options], capture_output=True, check=False
    )
    answer = json.loads(done.stdout)
    if "verdict" not in answer:
        raise BenchError(f"{module or bundle}: {answer['message']}")
    attempt = Attempt(answer["verdict"], time.perf_counter() - start, answer.get("cause", ""))
    if attempt.cause:
        progress(f"{module or bundle}: {attempt.verdict}: {attempt.cause}")
    return attempt


def optimized(bundle: Path) -> Path:
    module = bundle.with_suffix(".O2.wasm")
    features = ["--enable-multivalue", "--enable-bulk-memory", "--enable-sign-ext"]
    features += ["--enable-nontrapping-float-to-int", "--enable-mutable-globals"]
    run([find_program("wasm-opt"), "-O2", *features, bundle.with_suffix(".wasm"), "-o", module])
    return module


def summary(name: str, attempts: list[Attempt]) -> list[str]:
    counts = Counter(each.verdict for each in attempts)
    seconds = [each.seconds for each in attempts]
    return [
        name,
        *(str(counts[verdict]) for verdict in VERDICTS),
        f"{figure(statistics.median(seconds))} s",
        f"{figure(max(seconds))} s",
    ]


def has_loop(program: str) -> bool:
    rows = [line.split() for line in program.splitlines()[1:]]
    return any(code == "5" and int(distance) >= 1 << 31 for code, _, _, distance in rows)


def changed_line(rng: random.Random, line: str) -> str | None:
    """The instruction with another constant, offset or operator, or with its branch turned."""
    name, *rest = line.split()
    if name in ("br_if", "if", "select"):
        return f"i32.eqz {line}"
    if re.fullmatch(r"i\d\d\.const", name):
        number = re.sub(r"\)+$", "", rest[0])
        other = int(number) + rng.choice([-1, 1]) if rng.random() < 0.7 else rng.randrange(256)
        return None if other == int(number) else line.replace(f" {number}", f" {other}", 1)
    if (offset := re.search(r"offset=(\d+)", line)) and rng.random() < 0.5:
        return line.replace(offset[0], f"offset={int(offset[1]) + 1}")
    kind, _, verb = name.partition(".")
    group = next((each for each in OPERATORS if verb in each and kind[0] == "i"), None)
    if not group:
        return None
    other_verb = rng.choice([each for each in group if each != verb])
    return re.sub(r" align=\d+", "", line).replace(name, f"{kind}.{other_verb}")


def mutant(rng: random.Random, bundle: Path, number: int) -> Path:
    """The module with one change in `main`."""
    lines = run([find_program("wasm2wat"), bundle.with_suffix(".wasm")]).splitlines()
    first, end, *_ = (i for i, line in enumerate(lines) if line.startswith("  (func"))
    while True:
        at = rng.randrange(first + 1, end)
        if changed := changed_line(rng, lines[at]):
            break
    lines[at] = changed
    module = bundle.with_suffix(f".mutant{number}.wasm")
    run([find_program("wat2wasm"), "-", "-o", module], "\n".join(lines))
    return module


def measure_filters(setup: Setup) -> list[list[str]]:
    if CASES.exists():
        programs = [each["program"] for each in json.loads(CASES.read_text())["filters"]]
    else:
        programs = [path.read_text() for path in sorted((BENCH / "guests/filters").glob("*.bpf"))]
    groups: dict[str, list[Path]] = {}
    for number, program in list(enumerate(programs))[:: 15 if setup.quick else 1]:
        text = setup.output(f"filter{number}.bpf")
        text.write_text(program)
        bundle = build(setup, text.stem, ROOT / "examples/bpf.stage", f"--static=program=@{text}")
        groups.setdefault("with" if has_loop(program) else "without", []).append(bundle)
    rows = []
    for kind, bundles in groups.items():
        progress(f"proving {len(bundles)} filters {kind} a loop")
        rows.append(summary(f"Filters {kind} a loop", [prove(setup, each) for each in bundles]))
        after = [prove(setup, each, optimized(each)) for each in bundles]
        rows.append(summary("The same after `wasm-opt -O2`", after))

    rng = random.Random(1)
    attempts = []
    for number in range(MUTANTS // 10 if setup.quick else MUTANTS):
        bundle = rng.choice(groups["without"])
        module = mutant(rng, bundle, number)
        attempts.append(prove(setup, bundle, module))
        if attempts[-1].verdict == "proved" and CASES.exists():
            # Fails if the packets tell the two apart.
            runner = BENCH / "runners/same_filter.mjs"
            run([find_program("node"), runner, CASES, bundle.with_suffix(".wasm"), module])
    return [*rows, summary("Mutants of those without", attempts)]


def measure(setup: Setup) -> Findings:
    find_program("z3")
    rng = random.Random(1)
    trees = [random_tree(rng, 31, 28).as_json for _ in range(10 if setup.quick else 100)]
    forest = setup.output("proved_forest.json")
    forest.write_text(f'{{"columns":28,"trees":[{",".join(trees)}]}}')
    examples = ROOT / "examples"
    guests = {
        f"{len(trees)} trees of 31 leaves": (FOREST, f"--static=forest=@{forest}"),
        "`formula.stage`": (
            examples / "formula.stage",
            f"--static=formula=@{examples / 'formula.json'}",
        ),
        "`branch_mix`": (examples / "corevm/branch_mix.cvm", "--policy=r1-s4"),
        "`bounds`": (examples / "corevm/bounds.cvm", "--policy=r1-s4"),
    }
    rows = measure_filters(setup)
    for name, (source, option) in guests.items():
        progress(f"proving {name}")
        rows.append(summary(name, [prove(setup, build(setup, source.stem, source, option))]))
    found = Findings()
    found.table(["Modules", *(f"`{verdict}`" for verdict in VERDICTS), "Median", "Longest"], rows)
    return found
