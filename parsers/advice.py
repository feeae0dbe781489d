"""Tells where to cut a model so that the part before an unreadable operator runs."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class CutAdvice:
    """Only the first refusal has a sound part before it for certain. Later ones that are alike repeat its advice."""

    _tensors: list[str] = field(default_factory=list)
    _first: tuple[str, str] | None = None

    def reaching(self, tensors: Iterable[str]) -> None:
        """Notes the computed tensors that the next operator of the outermost graph reads."""
        if self._first is None:
            self._tensors = list(dict.fromkeys(tensors))

    def added_to(self, kind: str, reason: str) -> str:
        self._first = self._first or (kind, reason)
        names = [name for name in self._tensors if name.isprintable() and "," not in name]
        if (kind, reason) != self._first or not names:
            return reason
        return f"{reason}; to run the part before it, cut the model with --outputs {shlex.quote(','.join(names))}"
