"""What a section finds, as Markdown and as bars for the chart."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .builds import Build
from .setup import Samples, UnavailableError

ABSENT = "skipped"
OURS = "Stagecraft"


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def times(samples: Samples | None) -> str:
    if samples is None:
        return ABSENT
    units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    scale, unit = next((u for u in units if samples.minimum >= u[0]), units[-1])
    return f"{figure(samples.minimum / scale)} / {figure(samples.median / scale)} {unit}"


@dataclass(frozen=True)
class Ratio:
    of_minima: float
    of_medians: float

    def __str__(self) -> str:
        return f"{figure(self.of_minima)} / {figure(self.of_medians)}×"


def ratio(above: Samples, below: Samples) -> Ratio:
    return Ratio(above.minimum / below.minimum, above.median / below.median)


def ratio_text(above: Samples | None, below: Samples | None) -> str:
    return str(ratio(above, below)) if above and below else ABSENT


def summary_text(ratios: Sequence[Ratio], less_is_better: bool) -> str:
    """The median workload and the worst one, each by its ratio of medians."""
    if not ratios:
        return ABSENT
    medians = [r.of_medians for r in ratios]
    worst = max(medians) if less_is_better else min(medians)
    return f"{figure(statistics.median(medians))}× ({figure(worst)}×)"


def summary_label(where: str) -> str:
    return f"**{where}: median (worst)**"


# The time of each contestant, and that for each workload on each engine.
Seconds = dict[str, Samples]
Results = dict[str, dict[str, Seconds]]


@dataclass(frozen=True)
class Quotient:
    above: str
    below: str

    def heading(self) -> str:
        return f"{self.above} ÷ {self.below}".replace(OURS, "ours")

    def cell(self, seconds: Seconds) -> str:
        return ratio_text(seconds.get(self.above), seconds.get(self.below))

    def summary(self, workloads: Sequence[Seconds]) -> str:
        measured = [s for s in workloads if self.above in s and self.below in s]
        ratios = [ratio(s[self.above], s[self.below]) for s in measured]
        return summary_text(ratios, less_is_better=self.above.startswith(OURS))


def build_cells(build: Build) -> list[str]:
    size = build.module.stat().st_size
    return [times(build.seconds), f"{figure(build.peak_mebibytes)} MiB", f"{size:,} bytes"]


BUILD_HEADINGS = ["Build time", "Peak memory", "Module"]


@dataclass
class Findings:
    blocks: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    # For each workload, the median time of each contestant on the first engine.
    bars: dict[str, dict[str, float]] = field(default_factory=dict)

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        def line(cells: Sequence[str]) -> str:
            return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

        self.blocks.append(
            "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])
        )

    def run_table(
        self,
        headings: Sequence[str],
        quotients: Sequence[Quotient],
        results: Results,
        shown: Sequence[str] | None = None,
    ) -> None:
        """A row for each workload on the first engine, and then one that sums up each engine."""
        first = next(iter(results.values()))
        rows = [
            [name, times(first[name][OURS]), *(q.cell(first[name]) for q in quotients)]
            for name in shown or first
        ]
        rows += [
            [summary_label(engine), "", *(q.summary(list(found.values())) for q in quotients)]
            for engine, found in results.items()
        ]
        self.table([*headings, *(q.heading() for q in quotients)], rows)

    def chart(self, workload: str, seconds: dict[str, Samples]) -> None:
        self.bars.setdefault(workload, {name: taken.median for name, taken in seconds.items()})

    def optional(self, subject: str, build: Callable[[], Build]) -> Build | None:
        try:
            return build()
        except UnavailableError as reason:
            self.skipped.append(f"- Skipped for {subject}: {reason}.")
            return None

    def markdown(self) -> str:
        return "\n\n".join(self.blocks + (["\n".join(self.skipped)] if self.skipped else []))
