"""TopK, by a heap of indices whose root is the worst of the best so far."""

from dataclasses import dataclass

from ....sizes import same
from ....tensor import BOOL, INT64, Encoding, Shape
from ..codegen.conversions import decode
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..codegen.values import Value
from .kernel import Axis, Index, Kernel, advanced, counts


@dataclass(frozen=True)
class SelectBest(Kernel):
    """Operands: the input, then the best values and their indices, which serve as the heap. A cell is one line."""

    axes: tuple[Axis, ...]
    line: Axis
    k: int
    largest: bool
    source: Encoding

    @property
    def grid(self) -> Shape:
        return counts(self.axes)

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        x, values, indices = advanced(operands, self.axes, cell)
        heap, last = _Heap(self, code, x, indices), code.index(self.k - 1)
        with code.loop(self.k) as turn:
            heap.sink(last - turn, last - turn, last)
        if not same(self.line.count, self.k):
            # An open k may be 0, and the heap then has no root.
            with (
                code.when(code.is_at_least(self.k, 1)),
                code.loop(self.line.count, self.k) as index,
                code.when(heap.beats(code.index(index), heap[0])),
            ):
                heap.sink(code.index(index), 0, last)
        with code.loop(self.k) as turn:
            end, worst = last - turn, heap[0]
            heap.sink(heap[end], 0, end - 1)
            heap[end] = worst
            (values + end * self.line.strides[1]).store((x + worst * self.line.strides[0]).load())


@dataclass(frozen=True)
class _Heap:
    kernel: SelectBest
    code: Emitter
    x: Pointer
    indices: Pointer

    def __getitem__(self, place: Index) -> Value:
        return (self.indices + place * self.kernel.line.strides[2]).load().astype(INT64)

    def __setitem__(self, place: Index, index: Value) -> None:
        (self.indices + place * self.kernel.line.strides[2]).store(index.astype(self.indices.dtype))

    def beats(self, first: Value, second: Value) -> Value:
        """Whether the element at one index comes before that at another."""
        stored = ((self.x + index * self.kernel.line.strides[0]).load(1) for index in (first, second))
        a, b = (decode(self.code.target, element, self.kernel.source).lane(0) for element in stored)
        a, b = (a, b) if self.kernel.largest else (b, a)
        return _exceeds(a, b) | (~_exceeds(b, a) & (first < second))

    def sink(self, index: Value, start: Index, last: Value) -> None:
        """Puts an index at `start`, or as far below it as it beats the children there."""
        code, place = self.code, self.code.variable(self.code.index(start))
        with code.repeat() as again:
            left, has_moved = place.value * 2 + 1, code.variable(code.constant(False, BOOL))
            with code.when(left <= last):
                right = (left + 1).at_most(last)
                worse = self.beats(self[left], self[right]).select(right, left)
                with code.when(self.beats(index, self[worse])):
                    self[place.value] = self[worse]
                    place.value, has_moved.value = worse, code.constant(True, BOOL)
            again.append(has_moved.value)
        self[place.value] = index


def _exceeds(a: Value, b: Value) -> Value:
    """NaN is larger than everything."""
    return ~(a <= b) & b.compare("==", b)
