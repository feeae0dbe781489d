"""How long each phase of a run took."""

import math
from dataclasses import dataclass
from typing import Any

from ..common.model import CompiledModel
from ..common.text import duration

PERCENTILES = (50, 90, 99)


@dataclass(frozen=True)
class Times:
    """In milliseconds."""

    model: CompiledModel
    inferences: list[float]

    def percentiles(self) -> dict[str, float]:
        """By nearest rank. The first run, which brings everything into memory, counts only if it is the only one."""
        runs = sorted(self.inferences[1:] or self.inferences)
        ranks = {f"p{percent}": runs[math.ceil(len(runs) * percent / 100) - 1] for percent in PERCENTILES}
        return {"min": runs[0], **ranks, "max": runs[-1]}

    def facts(self) -> list[tuple[str, str]]:
        phases = f"load {duration(self.model.load_time)}, compile {duration(self.model.compile_time)}"
        first, *later = self.inferences
        if not later:
            return [("Time", f"{phases}, inference {duration(first)}")]
        spread = ", ".join(f"{name} {duration(time)}" for name, time in self.percentiles().items())
        return [
            ("Time", f"{phases}, first inference {duration(first)}"),
            ("Latency", f"{spread} (of {len(later):,} more)"),
        ]

    def as_json(self) -> dict[str, Any]:
        spread = self.percentiles()
        phases = {"load": self.model.load_time, "compile": self.model.compile_time}
        return {
            "milliseconds": {**phases, "first_inference": self.inferences[0], "inference": spread["p50"]},
            "iterations": {"count": len(self.inferences), **spread},
        }
