"""What one run is told, and how it calls other programs."""

import os
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent

Command = Sequence[str | Path]


class UnavailableError(Exception):
    """An optional peer or engine is absent or cannot do the job. The run goes on without it."""


class BenchError(Exception):
    """Something went wrong that makes a section's figures worthless."""


@dataclass(frozen=True)
class Setup:
    specialize: Path
    baseline: Path | None
    engines: list[str]
    guests: list[Path]
    without: set[str]
    quick: bool
    cache: Path
    peer_timeout: float

    def output(self, name: str) -> Path:
        """Where to put a file that each run makes anew."""
        folder = self.cache / "latest"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name


@dataclass(frozen=True)
class Samples:
    """Times in seconds."""

    values: Sequence[float]

    @property
    def minimum(self) -> float:
        return min(self.values)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def per(self, count: int) -> "Samples":
        return Samples([value / count for value in self.values])


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def find_program(*names: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return path
    raise UnavailableError(f"{names[0]} is not installed")


def run(command: Command, stdin: str = "", timeout: float | None = None) -> str:
    """Gives the standard output of a command that must succeed."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, process_group=0
    ) as child:
        try:
            output, errors = child.communicate(stdin, timeout)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            # A compiler's driver has children of its own.
            os.killpg(child.pid, signal.SIGKILL)
            raise
    if child.returncode != 0:
        words = " ".join(str(word) for word in command)
        raise BenchError(f"{words} ended with status {child.returncode}:\n{errors[-2000:]}")
    return output
