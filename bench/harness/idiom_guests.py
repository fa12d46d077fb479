"""Seeded Brainfuck guests, made of the idioms with which compilers and people do arithmetic."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

VARIABLES = 5
COUNTERS = 3


class Writer:
    """Keeps track of the head. A temporary cell is zero when it is taken and when it is left."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.text = ""
        self.head = 0
        self.free = VARIABLES + COUNTERS

    def at(self, cell: int, commands: str = "") -> None:
        distance = cell - self.head
        self.text += ">" * distance + "<" * -distance + commands
        self.head = cell

    @contextmanager
    def temporaries(self, count: int) -> Iterator[range]:
        self.free += count
        yield range(self.free - count, self.free)
        self.free -= count

    @contextmanager
    def loop(self, cell: int, last: str = "") -> Iterator[None]:
        self.at(cell, "[")
        yield
        self.at(cell, last + "]")

    def move(self, source: int, *targets: int, sign: str = "+") -> None:
        with self.loop(source, "-"):
            for target in targets:
                self.at(target, sign)

    def add(self, source: int, target: int, sign: str = "+") -> None:
        with self.temporaries(1) as (spare,):
            with self.loop(source, "-"):
                self.at(target, sign)
                self.at(spare, "+")
            self.move(spare, source)

    @contextmanager
    def if_nonzero(self, cell: int) -> Iterator[None]:
        with self.temporaries(1) as (copy,):
            self.add(cell, copy)
            with self.loop(copy, "[-]"):
                yield

    @contextmanager
    def if_zero(self, cell: int) -> Iterator[None]:
        with self.temporaries(2) as (flag, spare):
            self.at(flag, "+")
            if self.rng.random() < 0.5:
                with self.if_nonzero(cell):
                    self.at(flag, self.rng.choice(["-", "[-]"]))
            else:
                with self.loop(cell):
                    self.at(flag, "-")
                    self.move(cell, spare)
                self.move(spare, cell)
            with self.loop(flag, "-"):
                yield

    @contextmanager
    def times(self, cell: int) -> Iterator[None]:
        with self.temporaries(1) as (count,):
            self.add(cell, count)
            with self.loop(count, "-"):
                yield


# Each idiom reads a and b, and changes c.
Idiom = Callable[[Writer, int, int, int], None]


def multiply(w: Writer, a: int, b: int, c: int) -> None:
    with w.times(a):
        w.add(b, c)


def square(w: Writer, a: int, _b: int, c: int) -> None:
    with w.temporaries(1) as (odd,):
        w.at(odd, "+")
        with w.times(a):
            w.add(odd, c)
            w.at(odd, "++")
        w.at(odd, "[-]")


def equal(w: Writer, a: int, b: int, c: int) -> None:
    with w.temporaries(1) as (difference,):
        w.add(a, difference)
        w.add(b, difference, "-")
        with w.if_zero(difference):
            w.at(c, "+")
        w.at(difference, "[-]")


def excess(w: Writer, a: int, b: int, c: int) -> None:
    """What is left of b when it has been counted down with a, but not below zero."""
    with w.temporaries(1) as (rest,):
        w.add(b, rest)
        with w.times(a), w.if_nonzero(rest):
            w.at(rest, "-")
        w.move(rest, c)


def less(w: Writer, a: int, b: int, c: int) -> None:
    """Counts both down, and stops when b is used up."""
    with w.temporaries(2) as (left, right):
        w.add(a, left)
        w.add(b, right)
        with w.loop(left, "-"):
            with w.if_zero(right):
                w.at(left, "[-]+")
                w.at(right, "+")
                w.at(c, "+")
            w.at(right, "-")
        w.at(right, "[-]")


def divide(w: Writer, a: int, b: int, c: int) -> None:
    """A countdown from b starts again whenever it runs out."""
    with w.temporaries(1) as (countdown,):
        w.add(b, countdown)
        with w.times(a):
            w.at(countdown, "-")
            with w.if_zero(countdown):
                w.add(b, countdown)
                w.at(c, "+")
        w.move(countdown, c)


def remainder(w: Writer, a: int, b: int, c: int) -> None:
    """A count is cleared whenever it reaches b."""
    with w.temporaries(2) as (count, difference):
        with w.times(a):
            w.at(count, "+")
            w.add(count, difference)
            w.add(b, difference, "-")
            with w.if_zero(difference):
                w.at(count, "[-]")
            w.at(difference, "[-]")
        w.move(count, c)


def digits(w: Writer, a: int, _b: int, c: int) -> None:
    """Divides by a constant."""
    with w.temporaries(1) as (countdown,):
        base = "+" * w.rng.choice([2, 3, 10, 16])
        w.at(countdown, base)
        with w.times(a):
            w.at(countdown, "-")
            with w.if_zero(countdown):
                w.at(countdown, base)
                w.at(c, "+")
        w.move(countdown, c)


def divide_by_moving(w: Writer, a: int, b: int, c: int) -> None:
    """Where the head ends up tells whether the divisor has run out."""
    with w.temporaries(6) as (number, divisor, rest, quotient, _, _):
        w.add(a, number)
        with w.if_nonzero(b):
            w.at(divisor, "+++")
        w.at(divisor, "++++")
        w.at(number, "[->-[>+>>]>[+[-<+>]>+>>]<<<<<]")
        w.at(divisor, "[-]")
        w.move(rest, c)
        w.move(quotient, c)


def compare_by_moving(w: Writer, a: int, b: int, c: int) -> None:
    with w.temporaries(4) as (count, rest, flag, _):
        w.add(a, count)
        w.add(b, rest)
        w.at(flag, "+")
        with w.loop(count, "-"):
            w.at(rest, "[->-]>[>]<<")
            w.at(flag, "[-]+")
        w.at(flag, "-")
        w.move(rest, c)


def choose(w: Writer, a: int, b: int, c: int) -> None:
    with w.if_nonzero(a):
        w.add(b, c)
    with w.if_zero(b):
        w.add(a, c, "-")


def swap(w: Writer, a: int, _b: int, c: int) -> None:
    with w.temporaries(1) as (spare,):
        w.move(a, spare)
        w.move(c, a)
        w.move(spare, c)


def halve(w: Writer, a: int, _b: int, c: int) -> None:
    """A flag flips at each step."""
    with w.temporaries(2) as (odd, even), w.times(a):
        w.at(even, "+")
        with w.loop(odd, "-"):
            w.at(even, "-")
            w.at(c, "+")
        w.move(even, odd)
    w.at(w.free, "[-]")


IDIOMS: list[Idiom] = [
    multiply,
    square,
    equal,
    excess,
    less,
    divide,
    remainder,
    digits,
    divide_by_moving,
    compare_by_moving,
    choose,
    swap,
    halve,
]


def idiom_guest(seed: int, trips: int = 200) -> str:
    """The first seeds each use one idiom, and the others a mixture. It reads its variables."""
    rng = random.Random(seed)
    idioms = [IDIOMS[seed]] if seed < len(IDIOMS) else rng.sample(IDIOMS, rng.randint(2, 5))
    w = Writer(rng)
    if len(idioms) > 1 and seed % 4 == 1:
        w.at(0, ",[>]")  # No compiler knows from here on where the head is.
    for variable in range(VARIABLES):
        w.at(variable, ",")
    outer, inner = VARIABLES, VARIABLES + 1
    w.at(outer, "," + "+" * trips)
    with w.loop(outer, "-"):
        w.at(inner, "-")
        with w.loop(inner, "-"):
            for idiom in idioms:
                a, b, c = rng.sample(range(VARIABLES), 3)
                w.add(inner, a)
                w.add(outer, b)
                idiom(w, a, b, c)
                w.add(c, rng.choice([a, b]))
        w.at(rng.randrange(VARIABLES), ".")
    for variable in range(VARIABLES):
        w.at(variable, ".")
    return w.text + "\n"


def name_of(seed: int) -> str:
    return IDIOMS[seed].__name__ if seed < len(IDIOMS) else f"mixture_{seed}"
