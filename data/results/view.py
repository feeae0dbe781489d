"""What the kinds of output that mean something have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from ..values import Arrays
from ..words import finite, printable


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What the user wants to know of the outputs."""

    labels: Path | None = None
    top: int = 5
    min_score: float = 0.5
    draws: bool = False


class View(Protocol):
    """The meaning of one run's output."""

    key: ClassVar[str]
    """Its place in the output's JSON."""

    def paragraphs(self) -> Iterator[list[str]]: ...

    def as_json(self) -> Any: ...


class Head(Protocol):
    """An output of a known kind, such as a classifier's scores."""

    @property
    def classes(self) -> int | None:
        """How many there are, if the output's shape says that."""

    def view(self, real: Arrays, labels: Sequence[str] | None, explanation: Explanation) -> View | None:
        """From the real values of all outputs; None if they turn out not to be of this kind."""


@dataclass(frozen=True)
class Score:
    index: int
    label: str | None
    value: float

    @classmethod
    def of(cls, index: int, labels: Sequence[str] | None, value: float) -> "Score":
        label = labels[index] if labels and 0 <= index < len(labels) else None
        return cls(int(index), label or None, float(value))

    @property
    def name(self) -> str:
        return printable(self.label or f"class {self.index}")

    def as_json(self, key: str = "score") -> dict[str, Any]:
        return {"class": self.index, "label": self.label, key: finite(self.value)}


def score_lines(scores: Sequence[Score], style: str, remarks: Sequence[str] = ()) -> list[str]:
    """Names, values and class numbers in columns, and a remark after each of the first lines."""
    width = max(len(score.name) for score in scores)
    notes = ([f"class {score.index}"] * bool(score.label) + [*remarks[i : i + 1]] for i, score in enumerate(scores))
    return [
        f"{score.name:<{width}}  {score.value:>7{style}}  {' '.join(note)}".rstrip()
        for score, note in zip(scores, notes, strict=True)
    ]
