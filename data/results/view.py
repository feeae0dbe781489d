"""What the kinds of output that mean something have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from ..regions import Region
from ..settings import Settings
from ..values import Arrays
from ..words import finite, printable


@dataclass(frozen=True)
class Scene:
    """All that a head needs to make sense of one run."""

    real: Arrays
    """What all the outputs stand for."""
    labels: Sequence[str] | None
    settings: Settings
    region: Region
    is_named: bool
    """Whether the user or the model says what kind of output this is, so that it need not be doubted."""
    draws: bool


class Meaning(Protocol):
    """The meaning of one run's output."""

    key: ClassVar[str]
    """Its place in the output's JSON."""

    def paragraphs(self) -> Iterator[list[str]]: ...

    def headline(self) -> str:
        """The gist, for a line among many."""

    def as_json(self) -> Any: ...


class Head:
    """An output that may be of a known kind, such as a classifier's scores."""

    can_be_drawn: ClassVar[bool] = True

    @property
    def takes_any_count(self) -> bool:
        """Whether its outputs have a row for each thing that was found, so that their number tells nothing."""
        return False

    @property
    def classes(self) -> int | None:
        """How many there are, if the output's shape says that."""
        return None

    @property
    def has_background(self) -> bool:
        """Whether class 0 is known to stand for nothing, so that labels may leave it out."""
        return False

    @property
    def usual_resize(self) -> str:
        """How such models are trained."""
        return "stretch"

    def view(self, scene: Scene) -> Meaning | None:
        """None if the values turn out not to be of this kind."""
        raise NotImplementedError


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
