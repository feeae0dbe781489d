"""Sizes that depend on the data. Nothing that the file says of them is believed: each claim becomes a guard."""

from dataclasses import dataclass, field
from typing import Any

from ...core.errors import FormatError, LayerError
from ...core.graph import Tensor
from ...core.optimizer.folding import value_of
from ...core.optimizer.tracing import current_trace
from ...core.sizes import Guard, Relation, Size, example, is_open, record
from ...core.sizes.expressions import Quotient, terms_of
from ...core.tensor import MAX_RANK, integers_in

MAX_TERMS = 64
MAX_DIVISOR_TERMS = 4
MAX_DEPTH = 6
LARGEST_TERM = 2**40
"""Guards are checked exactly, but generated code computes in 64 bits."""

_DAMAGED = "a size that depends on the data is damaged, or needs a newer armnn-tools"
_RELATIONS = {relation.value: relation for relation in Relation}


@dataclass
class MeasuredSizes:
    """The elements of all the tensors that have been measured so far."""

    known: list[int] = field(default_factory=list)

    def measure(self, tensor: Tensor, parameters: Any) -> None:
        match parameters:
            case {"name": str(name), "limits": [low, high], "examples": list(examples), "guards": list(guards)}:
                limits = _number(low), _number(high)
                _need(low <= high and tensor.info.size == len(examples))
            case _:
                raise FormatError(_DAMAGED)
        if tensor.is_static:
            sizes = integers_in(value_of(tensor))
        else:
            sizes = list(current_trace().measure(tensor, name, list(map(_number, examples)), limits).flat)
        self.known += sizes
        for size in sizes:
            _hold_to(size, name, *limits)
        for guard in guards:
            self._check(guard, name)

    def size(self, plain: Any) -> int:
        """One for a layer or a shape."""
        size = self._sum(plain, MAX_DEPTH)
        if not _fits_a_register(size):
            raise LayerError(f"the size {size} is too large to compute")
        return size

    def _check(self, guard: Any, name: str) -> None:
        match guard:
            case [plain, str(relation)] if relation in _RELATIONS:
                size = self._sum(plain, MAX_DEPTH)
            case _:
                raise FormatError(_DAMAGED)
        if not _RELATIONS[relation].holds_for(size):
            # A run that is refused is read once more with numbers for its sizes, so the guard has no names here.
            raise LayerError(f"the file was not written for this value of {name!r}; run the model that it came from")

    def _sum(self, plain: Any, depth: int) -> int:
        match plain:
            case {"sum": list(terms)} if depth and len(terms) <= MAX_TERMS:
                return _small(sum(self._product(term, depth) for term in terms))
        return _number(plain)

    def _product(self, term: Any, depth: int) -> int:
        _need(isinstance(term, list) and 0 < len(term) <= 1 + MAX_RANK)
        product = _number(term[0])
        for atom in term[1:]:
            product = _small(product * self._atom(atom, depth))
        return product

    def _atom(self, atom: Any, depth: int) -> int:
        match atom:
            case int() if 0 <= atom < len(self.known):
                return self.known[atom]
            case [top, bottom]:
                dividend, divisor = self._sum(top, depth - 1), self._sum(bottom, depth - 1)
                _need(len(terms_of(divisor)) <= MAX_DIVISOR_TERMS)
                if divisor == 0:
                    raise LayerError("a size is divided by zero")
                return _small(dividend // divisor)
        raise FormatError(_DAMAGED)


def _hold_to(size: int, name: str, low: int, high: int) -> None:
    """A comparison would take the symbol's limits for granted, so these guards are recorded outright."""
    if not low <= example(size) <= high:
        raise LayerError(f"{name!r} is {example(size)}, but the file says that it lies from {low} to {high}")
    if is_open(size):
        record(Guard(size - low, Relation.NOT_NEGATIVE), Guard(high - size, Relation.NOT_NEGATIVE))


def _fits_a_register(size: int) -> bool:
    for atoms, factor in terms_of(size):
        sides = (side for atom in atoms if isinstance(atom, Quotient) for side in (atom.dividend, atom.divisor))
        term = Size({atoms: factor}) if atoms else factor
        if not (all(map(_fits_a_register, sides)) and all(-LARGEST_TERM <= x <= LARGEST_TERM for x in (factor, term))):
            return False
    return True


def _small(size: int) -> int:
    """Multiplying sums out would otherwise take time without bound."""
    terms = terms_of(size)
    _need(len(terms) <= MAX_TERMS and all(len(atoms) <= MAX_RANK and abs(factor) < 2**256 for atoms, factor in terms))
    return size


def _number(value: Any) -> int:
    _need(type(value) is int and value.bit_length() <= 128)
    return int(value)


def _need(condition: bool) -> None:
    if not condition:
        raise FormatError(_DAMAGED)
