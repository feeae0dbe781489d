"""The conditions on open sizes under which a graph, or code for it, is right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import NamedTuple


class Relation(Enum):
    ZERO = "== 0"
    NOT_ZERO = "!= 0"
    NOT_NEGATIVE = ">= 0"

    def holds_for(self, value: int) -> bool:
        return value >= 0 if self is Relation.NOT_NEGATIVE else (value == 0) == (self is Relation.ZERO)


class Guard(NamedTuple):
    size: int
    relation: Relation

    def __repr__(self) -> str:
        return f"{self.size} {self.relation.value}"


_recorded: ContextVar[dict[Guard, None] | None] = ContextVar("recorded", default=None)


@contextmanager
def guarding(earlier: Iterable[Guard] = ()) -> Iterator[dict[Guard, None]]:
    """Collects the guards of all that is done inside, in order. An outer collection does not see them."""
    guards = dict.fromkeys(earlier)
    token = _recorded.set(guards)
    try:
        yield guards
    finally:
        _recorded.reset(token)


def record(*guards: Guard) -> None:
    if (recorded := _recorded.get()) is not None:
        recorded.update(dict.fromkeys(guards))
