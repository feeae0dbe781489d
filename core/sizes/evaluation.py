"""Gives open sizes their values."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar

from ..locks import cached_property
from .expressions import Size, Symbol, source_of
from .guards import Guard

Holder = TypeVar("Holder")


class Evaluator:
    """Some expressions as one Python function of a run's sizes. Its text is numbers and operators, never a name."""

    def __init__(self, text: str) -> None:
        self._text = text

    @classmethod
    def of_sizes(cls, groups: Iterable[Iterable[int]]) -> Self:
        """It gives a list for each group."""
        return cls("[" + ", ".join(f"[{', '.join(map(source_of, group))}]" for group in groups) + "]")

    @classmethod
    def of_guards(cls, guards: Iterable[Guard]) -> Self:
        """It says whether all hold. They are tried in order, so a divisor is checked before it is used."""
        return cls(" and ".join(f"{source_of(guard.size)} {guard.relation.value}" for guard in guards) or "True")

    @cached_property
    def evaluate(self) -> Callable[[Sequence[int]], Any]:
        function: Callable[[Sequence[int]], Any] = eval(f"lambda s: {self._text}", {"__builtins__": {}})
        return function

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._text,)


def substituted(holder: Holder, value_of: Callable[[Symbol], int]) -> Holder:
    """A copy with other values for the symbols in it: of a size, or of tuples and dataclasses that hold sizes.

    What holds no symbol is returned as it is. A class can take over with a method `with_sizes`.
    """
    if type(holder) in (int, float, str):
        return holder
    result: Any = holder
    if isinstance(holder, Size):
        result = holder.at(value_of)
    elif type(holder) is tuple:
        parts = tuple(substituted(part, value_of) for part in result)
        result = holder if all(map(operator.is_, parts, result)) else parts
    elif hasattr(holder, "with_sizes"):
        result = holder.with_sizes(value_of)
    elif dataclasses.is_dataclass(holder) and not isinstance(holder, type):
        old = {field.name: getattr(holder, field.name) for field in dataclasses.fields(holder) if field.init}
        changed = {name: new for name, part in old.items() if (new := substituted(part, value_of)) is not part}
        result = dataclasses.replace(holder, **changed) if changed else holder
    return result  # type: ignore[no-any-return]
