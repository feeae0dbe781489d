"""What the user asks of a parser, and the choices that are the same in every format."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TypeAlias, TypeVar

from ..core.arguments import check_items, check_type
from ..core.errors import InputError
from ..core.tensor import Shape

DeclaredShape: TypeAlias = tuple[int | str | None, ...] | None
"""A shape as a model gives it: a size may be a name or unknown, and so may the rank."""

InputShapes: TypeAlias = Mapping[str, Sequence[int]]
ShapeChooser: TypeAlias = Callable[[Mapping[str, DeclaredShape]], InputShapes]
"""Chooses shapes once it has seen the declared ones, which come in the model's order."""
Output = TypeVar("Output")


@dataclass(frozen=True)
class Request:
    path: Path
    input_shapes: InputShapes | ShapeChooser | None = None
    outputs: Sequence[str] | None = None
    subgraph: str | int | None = None
    """A signature's name or a subgraph's number, in formats that hold several."""
    resized: dict[str, list[int]] = field(default_factory=dict, init=False)
    """The given shapes that are not the declared ones, once `shapes` has been asked."""

    def __post_init__(self) -> None:
        check_type("subgraph", self.subgraph, str | Integral | None, "a signature's name or a subgraph's number")
        if self.outputs is not None:
            check_type("outputs", self.outputs, Collection, "a list of tensors' names")
            check_items("outputs", self.outputs, str, "a list of tensors' names")

    def shapes(self, declared: Mapping[str, DeclaredShape]) -> dict[str, Shape]:
        """Each input's shape: as given, else as declared, with 1 for an unknown batch."""
        given = self.input_shapes(declared) if callable(self.input_shapes) else self.input_shapes
        given = {} if given is None else given
        check_type("input_shapes", given, Mapping, f"a dictionary of shapes for the inputs {list(declared)}")
        named: dict[str, int] = {}
        for name, shape in given.items():
            if name not in declared:
                raise InputError(f"a shape was given for {name!r}, but the inputs are {list(declared)}")
            _check_given(name, shape, declared[name])
            if tuple(shape) != declared[name]:
                self.resized[name] = list(map(int, shape))
            named.update(
                (key, size) for key, size in zip(declared[name] or (), shape, strict=False) if isinstance(key, str)
            )
        for sizes in declared.values():
            if sizes and isinstance(sizes[0], str):
                named.setdefault(sizes[0], 1)
        return {
            name: tuple(map(int, given[name])) if name in given else _completed(name, sizes, named)
            for name, sizes in declared.items()
        }

    def choose_outputs(self, own: Mapping[str, Output], inner: Mapping[str, Output]) -> dict[str, Output]:
        """The model's own outputs, or the tensors at which the user cuts it."""
        if self.outputs is None:
            return dict(own)
        known, wanted = {**inner, **own}, [self.outputs] if isinstance(self.outputs, str) else self.outputs
        for name in wanted or [""]:
            if name not in known:
                raise InputError(f"no tensor is named {name!r}; try {_like(name, list(known)) or list(own)}")
        return {name: known[name] for name in wanted}


def _like(name: str, names: list[str]) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(name, names) or [other for other in names if name.lower() in other.lower()][:3]


def _check_given(name: str, shape: Sequence[int], declared: DeclaredShape) -> None:
    check_type(f"the shape for input {name!r}", shape, Collection, "a list of sizes")
    if not all(isinstance(size, Integral) and size >= 0 for size in shape):
        raise InputError(f"the shape {list(shape)} for input {name!r} must be whole numbers, none negative")
    if declared is not None and len(shape) != len(declared):
        raise InputError(f"input {name!r} has the shape {_shown(declared)}, so it cannot be {list(shape)}")


def _completed(name: str, declared: DeclaredShape, named: Mapping[str, int]) -> Shape:
    sizes = [named.get(size) if isinstance(size, str) else size for size in declared or ()]
    known = [1 if size is None else size for size in sizes]
    if declared is None or None in sizes[1:]:
        example = ",".join(str(size or "SIZE") for size in [*known[:1], *sizes[1:]]) or "SIZE,..."
        raise InputError(
            f"input {name!r} has the open shape {_shown(declared)}; give one, as in --shape {name}={example}"
        )
    return tuple(known)


def _shown(declared: DeclaredShape) -> str:
    return "[...]" if declared is None else f"[{', '.join('?' if size is None else str(size) for size in declared)}]"
