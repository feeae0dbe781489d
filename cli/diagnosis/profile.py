"""The time of each kernel of the plan that really runs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any

import click

from ... import Network
from ...data.values import Arrays
from ...data.words import some_of
from ..common.files import write_text
from ..common.text import duration, shortened

FEWEST_RUNS = 5
HEADINGS = ("#", "Backend", "Kernel", "ms", "Share", "GFLOP/s", "GB/s", "Layers")
NUMERIC = ("#", "ms", "Share", "GFLOP/s", "GB/s")
LARGE_SHARE = 0.05


@dataclass(frozen=True)
class ProfileRow:
    name: str
    backend: str
    layers: tuple[str, ...]
    milliseconds: float
    multiplies: int
    moved_bytes: int

    def rate(self, count: int) -> str:
        """In thousands of millions a second."""
        return f"{count / self.milliseconds / 1e6:.1f}" if count and self.milliseconds else ""


class Profile:
    """Each kernel's median over several runs."""

    def __init__(self, network: Network, inputs: Arrays, runs: int) -> None:
        self.runs = max(runs, FEWEST_RUNS)
        measured = [
            [(part.backend, timing) for part in network.profile(inputs) for timing in part.timings]
            for _ in range(self.runs)
        ]
        self.kernels = []
        for repeats in zip(*measured, strict=True):
            (backend, timing), time = repeats[0], median(timing.seconds for _, timing in repeats) * 1000
            self.kernels.append(
                ProfileRow(timing.kernel, backend, timing.layers, time, timing.multiplies, timing.moved_bytes)
            )
        self.milliseconds = sum(kernel.milliseconds for kernel in self.kernels)

    def print(self) -> None:
        from ..common.tables import print_table

        click.echo()
        print_table(HEADINGS, self._rows(), NUMERIC)
        click.echo(f"{duration(self.milliseconds)} in all; each time is the median of {self.runs:,} runs")

    def _rows(self) -> Iterator[list[tuple[str, str]]]:
        """The slowest first, each numbered by its place in the run."""
        for number, kernel in sorted(enumerate(self.kernels, 1), key=lambda pair: -pair[1].milliseconds):
            share = kernel.milliseconds / self.milliseconds if self.milliseconds else 0
            rates = kernel.rate(2 * kernel.multiplies), kernel.rate(kernel.moved_bytes)
            cells = (str(number), kernel.backend, kernel.name, f"{kernel.milliseconds:.3f}", f"{share:.1%}", *rates)
            yield [
                (cell, "bold" * (share >= LARGE_SHARE)) for cell in (*cells, some_of(map(shortened, kernel.layers), 2))
            ]

    def as_json(self) -> list[dict[str, Any]]:
        return list(map(vars, self.kernels))

    def write_trace(self, path: Path) -> None:
        """In the Trace Event Format of chrome://tracing and Perfetto, with the kernels end to end."""
        starts = accumulate((kernel.milliseconds for kernel in self.kernels), initial=0.0)
        events = [
            {"name": kernel.name, "cat": kernel.backend, "ph": "X", "pid": 1, "tid": 1, "args": vars(kernel)}
            | {"ts": start * 1000, "dur": kernel.milliseconds * 1000}
            for kernel, start in zip(self.kernels, starts, strict=False)
        ]
        write_text(path, json.dumps({"traceEvents": events}))
