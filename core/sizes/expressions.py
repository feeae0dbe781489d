"""A size is a polynomial with whole coefficients, over symbols and rounded-down quotients."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..locks import cached_property
from .guards import Guard, Relation, record

TYPICAL_SIZE = 96
"""What tiles and blocks are chosen for, unless the example is larger."""


@dataclass(frozen=True, eq=False)
class Symbol:
    """A number that only a run knows. `index` is its place among the run's sizes."""

    index: int
    name: str
    example: int
    low: int
    high: int

    @cached_property
    def source(self) -> str:
        return f"s[{self.index}]"

    @cached_property
    def size(self) -> int:
        """As an expression."""
        return Size({(self,): 1})

    def __repr__(self) -> str:
        return self.name


class Quotient:
    """Rounded down. The divisor is positive."""

    def __init__(self, dividend: int, divisor: int) -> None:
        self.dividend = dividend
        self.divisor = divisor
        self.source = f"(({source_of(dividend)}) // ({source_of(divisor)}))"
        self.example = example(dividend) // example(divisor)
        corners = [top // max(1, bottom) for top in bounds(dividend) for bottom in bounds(divisor)]
        self.low, self.high = min(corners), max(corners)

    def __repr__(self) -> str:
        top, bottom = (f"({side})" if " " in str(side) else str(side) for side in (self.dividend, self.divisor))
        return f"({top} // {bottom})"


Atom: TypeAlias = Symbol | Quotient
Product: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = Mapping[Product, int]


def _arithmetic(
    exact: Callable[[Any, Any], int], plain: Callable[[Any, Any], Any], is_reflected: bool = False
) -> Callable[[Size, Any], Any]:
    """An operator that is exact with whole numbers, and takes the example with floats and arrays."""

    def method(size: Size, other: Any) -> Any:
        if type(other) in (int, Size) or isinstance(other, Integral | np.bool_):
            return exact(whole(other), size) if is_reflected else exact(size, whole(other))
        if isinstance(other, float | np.floating | np.ndarray):
            return plain(other, int(size)) if is_reflected else plain(int(size), other)
        return NotImplemented

    return method


def _remembered(operation: Callable[[int, int], int]) -> Callable[[int, int], int]:
    """For one that records no guard. Every layer of a model does the same sums on the same few sizes."""

    def remembering(a: int, b: int) -> int:
        owner = a if type(a) is Size else b
        if type(owner) is not Size:
            return operation(a, b)
        # Comparing sizes would record guards, so they go by identity, and the entry keeps them alive.
        key = operation, None if a is owner else a, (id(b),) if type(b) is Size else b
        if (entry := owner.results.get(key)) is None:
            entry = owner.results[key] = operation(a, b), a, b
        return entry[0]

    return remembering


@_remembered
def _add(a: int, b: int) -> int:
    return a if same(b, 0) else _collected([*terms_of(a), *terms_of(b)])


@_remembered
def _subtract(a: int, b: int) -> int:
    return _collected([*terms_of(a), *((product, -factor) for product, factor in terms_of(b))])


@_remembered
def _multiply(a: int, b: int) -> int:
    if same(b, 1):
        return a
    pairs = ((x + y, m * n) for x, m in terms_of(a) for y, n in terms_of(b))
    return _collected((tuple(sorted(product, key=_source)), factor) for product, factor in pairs)


def _divide(a: int, b: int) -> int:
    if b == 0:
        raise ZeroDivisionError("a size is divided by zero")
    if b < 0:
        return _divide(-a, -b)
    if not isinstance(b, Size):
        return _divided_by_number(a, b)
    exact = _divided_exactly(a, b)
    return _atom(Quotient(a, b)) if exact is None else exact


def _remainder(a: int, b: int) -> int:
    return a - a // b * b


# To a type checker it is an int, which is the point of it.
class Size(int if TYPE_CHECKING else object):  # type: ignore[misc]
    """Never a constant: arithmetic gives an `int` for those. `source` is Python over the run's sizes `s`."""

    __array_priority__ = 100

    def __init__(self, terms: Terms) -> None:
        self.terms = tuple(sorted(terms.items(), key=lambda term: (-len(term[0]), *map(_source, term[0]))))
        self.source = " + ".join(" * ".join([str(factor), *map(_source, atoms)]) for atoms, factor in self.terms)
        self.example = sum(factor * math.prod(atom.example for atom in atoms) for atoms, factor in self.terms)

    @cached_property
    def results(self) -> dict[object, tuple[int, int, int]]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "results"}

    @cached_property
    def bounds(self) -> tuple[int, int]:
        """It lies within these, though it may not reach them."""
        low = high = 0
        for atoms, factor in self.terms:
            corners = [factor]
            for atom in atoms:
                corners = [corner * bound for corner in (min(corners), max(corners)) for bound in (atom.low, atom.high)]
            low += min(corners)
            high += max(corners)
        return low, high

    def at(self, value_of: Callable[[Symbol], int]) -> int:
        """With other values or expressions for its symbols."""

        def atom_at(atom: Atom) -> int:
            if isinstance(atom, Symbol):
                return value_of(atom)
            top, bottom = (side.at(value_of) if is_open(side) else side for side in (atom.dividend, atom.divisor))  # type: ignore[attr-defined]
            return top // bottom

        return sum(factor * math.prod(map(atom_at, atoms)) for atoms, factor in self.terms)

    __add__ = __radd__ = _arithmetic(_add, operator.add)
    __mul__ = __rmul__ = _arithmetic(_multiply, operator.mul)
    __sub__ = _arithmetic(_subtract, operator.sub)
    __rsub__ = _arithmetic(_subtract, operator.sub, is_reflected=True)
    __floordiv__ = _arithmetic(_divide, operator.floordiv)
    __rfloordiv__ = _arithmetic(_divide, operator.floordiv, is_reflected=True)
    __mod__ = _arithmetic(_remainder, operator.mod)
    __rmod__ = _arithmetic(_remainder, operator.mod, is_reflected=True)

    def __neg__(self) -> int:
        return _subtract(0, self)

    def __abs__(self) -> int:
        return self if self >= 0 else -self

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)

    def __pow__(self, exponent: Any) -> Any:
        return math.prod([self] * exponent) if type(exponent) is int and exponent >= 0 else int(self) ** exponent

    def __rpow__(self, base: Any) -> Any:
        return base ** int(self)

    def __eq__(self, other: Any) -> Any:
        return self is other or _arithmetic(lambda a, b: _is_zero(a - b), operator.eq)(self, other)

    def __ge__(self, other: Any) -> Any:
        return _ordered(self, other, math.ceil, lambda a, b: a - b, operator.ge)

    def __gt__(self, other: Any) -> Any:
        return _ordered(self, other, math.floor, lambda a, b: a - b - 1, operator.gt)

    def __le__(self, other: Any) -> Any:
        return _ordered(self, other, math.floor, lambda a, b: b - a, operator.le)

    def __lt__(self, other: Any) -> Any:
        return _ordered(self, other, math.ceil, lambda a, b: b - a - 1, operator.lt)

    def __bool__(self) -> bool:
        return not _is_zero(self)

    def __hash__(self) -> int:
        """By form, so that a set or a dictionary never takes two sizes for one because their examples are equal."""
        return hash(self.source)

    def __index__(self) -> int:
        record(Guard(self - self.example, Relation.ZERO))
        return self.example

    __int__ = __index__

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(int(self), dtype)

    def bit_length(self) -> int:
        length = abs(self).example.bit_length()  # type: ignore[attr-defined]
        _ = 1 << length >> 1 <= abs(self) < 1 << length
        return int(length)

    def __format__(self, specification: str) -> str:
        return format(self.example, specification) if specification else repr(self)

    def __repr__(self) -> str:
        def term(atoms: Product, factor: int) -> str:
            return " * ".join([str(abs(factor))] * (abs(factor) != 1 or not atoms) + [*map(repr, atoms)])

        text = "".join(f" {'-' if factor < 0 else '+'} {term(atoms, factor)}" for atoms, factor in self.terms)
        text = text.removeprefix(" + ").lstrip()
        is_quotient = len(self.terms) == len(self.terms[0][0]) == self.terms[0][1] == 1
        return text[1:-1] if is_quotient and isinstance(self.terms[0][0][0], Quotient) else text


def whole(number: Any) -> int:
    """A Python int for one of NumPy's, whose products would wrap. An open size stays open."""
    return number if type(number) is Size else int(number)


def is_open(*sizes: object) -> bool:
    return Size in map(type, sizes)


def example(size: int) -> int:
    return size.example if isinstance(size, Size) else size


def estimate(size: int) -> int:
    """A number to tune for. A first call that happens to be small must not make all later ones slow."""
    if not isinstance(size, Size):
        return size
    try:
        return max(size.example, size.at(lambda symbol: min(max(symbol.example, TYPICAL_SIZE), symbol.high)))
    except ZeroDivisionError:
        return size.example


def same(a: Any, b: Any) -> bool:
    """Whether two sizes, or two tuples of them, are equal whatever the run."""
    if type(a) is tuple:
        return len(a) == len(b) and all(map(same, a, b))
    if type(a) is Size or type(b) is Size:
        return type(a) is type(b) and a.source == b.source
    return bool(a == b)


def exact_quotient(size: int, divisor: int) -> int | None:
    """What gives the size when multiplied by the divisor, whatever the run; None if there is no such thing."""
    if isinstance(divisor, Size):
        return _divided_exactly(size, divisor)
    return size // divisor if divisor and same(size % divisor, 0) else None


def common_factor(size: int) -> int:
    """A number that divides it whatever the run."""
    return math.gcd(*(factor for _, factor in terms_of(size)))


def surely_at_least(size: int, bound: int) -> bool:
    return bounds(size - bound)[0] >= 0


def bounds(size: int) -> tuple[int, int]:
    return size.bounds if isinstance(size, Size) else (size, size)


def source_of(size: int) -> str:
    return size.source if isinstance(size, Size) else str(int(size))


def terms_of(size: int) -> tuple[tuple[Product, int], ...]:
    return size.terms if isinstance(size, Size) else (((), size),) if size else ()


def symbols_in(size: int) -> dict[int, Symbol]:
    """By index."""
    found: dict[int, Symbol] = {}
    for atom in (atom for atoms, _ in terms_of(size) for atom in atoms):
        found |= (
            {atom.index: atom} if isinstance(atom, Symbol) else symbols_in(atom.dividend) | symbols_in(atom.divisor)
        )
    return found


def _source(atom: Atom) -> str:
    return atom.source


def _atom(atom: Atom) -> int:
    return atom.low if atom.low == atom.high else Size({(atom,): 1})


def _collected(terms: Iterable[tuple[Product, int]]) -> int:
    products: dict[tuple[str, ...], Product] = {}
    factors: Counter[Product] = Counter()
    for product, factor in terms:
        factors[products.setdefault(tuple(map(_source, product)), product)] += factor
    kept = {product: factor for product, factor in factors.items() if factor}
    return Size(kept) if any(kept) else kept.get((), 0)


@_remembered
def _divided_by_number(size: int, divisor: int) -> int:
    """In one canonical form, so that the sizes that two layers work out in two ways are the same."""
    constant = sum(factor for atoms, factor in terms_of(size) if not atoms)
    varying = [(atoms, factor) for atoms, factor in terms_of(size) if atoms]
    exact = _collected((atoms, factor // divisor) for atoms, factor in varying if factor % divisor == 0)
    rest = [(atoms, factor) for atoms, factor in varying if factor % divisor]
    if not rest:
        return exact + constant // divisor
    if all(factor < 0 for _, factor in rest):
        return exact - (divisor - 1 - constant - _collected(rest)) // divisor
    common = math.gcd(divisor, *(factor for _, factor in rest))
    rest = [(atoms, factor // common) for atoms, factor in rest]
    divisor //= common
    wholes, constant = divmod(constant // common, divisor)
    match rest:
        case [((Quotient(divisor=int()) as inner,), 1)]:
            return exact + wholes + (inner.dividend + constant * inner.divisor) // (inner.divisor * divisor)
    return exact + wholes + _atom(Quotient(_collected(rest) + constant, divisor))


def _divided_exactly(size: int, divisor: Size) -> int | None:
    """By long division."""
    quotient, (leading, scale) = 0, divisor.terms[0]
    while terms := terms_of(size):
        atoms, factor = terms[0]
        left = list(atoms)
        for atom in leading:
            if atom.source not in map(_source, left):
                return None
            left.pop([*map(_source, left)].index(atom.source))
        if factor % scale:
            return None
        step = _collected([(tuple(left), factor // scale)])
        quotient += step
        size -= step * divisor
    return quotient


def _is_zero(size: int) -> bool:
    low, high = bounds(size)
    if not isinstance(size, Size) or not low <= 0 <= high:
        return low == high == 0
    record(Guard(size, Relation.NOT_ZERO if size.example else Relation.ZERO))
    return not size.example


def _is_not_negative(size: int) -> bool:
    low, high = bounds(size)
    if low < 0 <= high:
        record(Guard(size if example(size) >= 0 else -size - 1, Relation.NOT_NEGATIVE))
    return example(size) >= 0


def _ordered(
    size: Size,
    other: Any,
    rounded: Callable[[float], int],
    margin: Callable[[int, int], int],
    plain: Callable[[Any, Any], Any],
) -> Any:
    if isinstance(other, float):
        if not math.isfinite(other):
            return plain(0, other)
        other = rounded(other)
    return _arithmetic(lambda a, b: _is_not_negative(margin(a, b)), plain)(size, other)
