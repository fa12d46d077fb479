"""Plants ten bugs in a copy of the compiler, and looks for a seeded program that refutes each.

The copy is built once, in build/planted, with the arguments passed on to cmake. A variable of the
environment then chooses the bug.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build/planted"
SEEDS = 200
SWITCH = """#include <cstdlib>
#define BUG(n) (std::getenv("PLANTED_BUG") && std::atoi(std::getenv("PLANTED_BUG")) == (n))
"""
FOLD, ALGEBRA = "specializer/widening/fold.cpp", "optimizer/algebra.cpp"
# What is wrong, the file, the text around the place, and in it what is right and what is wrong.
BUGS = [
    ("A fold always wraps", FOLD, "op, {}, left.type", "step.instruction.mode", "Mode::Wrapping"),
    ("A fold takes one operand twice", FOLD, "left.bits, {});", "right.bits", "left.bits"),
    (
        "A join keeps the first of two constants",
        "specializer/widening/merge.cpp",
        "if ({} && (!ours.has_holes",
        "same(ours, theirs)",
        "(same(ours, theirs) || (ours.is_known() && theirs.is_known()))",
    ),
    ("`a >= b` becomes `b < a`", ALGEBRA, "Op::Lt : {}, right, left);", "Op::Le", "Op::Lt"),
    ("A cast that loses bits is dropped", ALGEBRA, "keeps_low_bits || {})", "is_lossless", "true"),
    (
        "`x - c` becomes `x + c`",
        ALGEBRA,
        "Sub: return binary(Op::Add, left, {})",
        "-right",
        "right",
    ),
    (
        "A select has one value for both ways",
        "optimizer/selects.cpp",
        "builder.select(condition, {}, if_false)",
        "if_true",
        "if_false",
    ),
    (
        "A bounds check is off by one",
        "lower/arrays.cpp",
        "b_.binary({}, wide_index",
        "Op::Lt",
        "Op::Le",
    ),
    (
        "`<=` on floats is written as `<`",
        "wasm/expressions.cpp",
        "case Op::Le: return {};",
        "Opcode::F64Le",
        "Opcode::F64Lt",
    ),
    (
        "An `i8` is extended from 16 bits",
        "wasm/expressions.cpp",
        "kI8 ? {} :",
        "Opcode::I32Extend8S",
        "Opcode::I32Extend16S",
    ),
]


def copy_with_bugs() -> None:
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    files = {name: (ROOT / name).read_bytes() for name in listed.split("\0") if name}
    for number, (_, file, around, right, wrong) in enumerate(BUGS):
        text = files[f"src/{file}"].decode()
        if text.count(around.format(right)) != 1:
            sys.exit(f"src/{file} no longer has one `{around.format(right)}`")
        planted = around.format(f"(BUG({number}) ? {wrong} : {right})")
        text = SWITCH + text.removeprefix(SWITCH).replace(around.format(right), planted)
        files[f"src/{file}"] = text.encode()
    for name, contents in files.items():
        path = COPY / name
        if not path.exists() or path.read_bytes() != contents:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)


def main() -> int:
    copy_with_bugs()
    configure = ["cmake", "-B", "build", "-G", "Ninja", "--log-level=WARNING", *sys.argv[1:]]
    for command in (configure, ["ninja", "-C", "build", f"-j{os.cpu_count()}", "prove_tests"]):
        subprocess.run(command, cwd=COPY, stdout=sys.stderr, check=True)
    missed = 0
    print("| Bug | Refuted on seed |\n|---|---|")
    for number, (description, *_) in enumerate(BUGS):
        done = subprocess.run(
            [COPY / "build/bin/prove_tests", "--gtest_filter=ProofOracle.*"],
            env=os.environ | {"PLANTED_BUG": str(number), "STAGECRAFT_PROOF_SEEDS": str(SEEDS)},
            capture_output=True,
            text=True,
            check=False,
        )
        found = re.search(r"seed (\d+): refuted", done.stdout)
        missed += found is None
        print(f"| {description} | {found[1] if found else 'none'} |", flush=True)
    return 1 if missed else 0


sys.exit(main())
