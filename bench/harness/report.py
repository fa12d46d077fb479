"""What a section finds, as Markdown and as bars for the chart."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .builds import Build
from .setup import Samples, UnavailableError

ABSENT = "skipped"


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


def geometric_mean_text(ratios: Sequence[Ratio]) -> str:
    if not ratios:
        return ABSENT
    of_minima = statistics.geometric_mean(r.of_minima for r in ratios)
    return str(Ratio(of_minima, statistics.geometric_mean(r.of_medians for r in ratios)))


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

    def build_table(
        self,
        heading: str,
        builds: dict[str, tuple[Build, dict[str, Build]]],
        peers: Sequence[str] = ("clang", "weval"),
    ) -> None:
        """Each of our builds, and how much longer those of its peers take."""
        rows = [
            [name, *build_cells(ours)]
            + [ratio_text(others[p].seconds if p in others else None, ours.seconds) for p in peers]
            for name, (ours, others) in builds.items()
        ]
        self.table([heading, *BUILD_HEADINGS, *(f"{peer} ÷ ours" for peer in peers)], rows)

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
