"""Non-maximum suppression. It mirrors reference/suppression.py."""

import math
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from ....tensor import FLOAT32, INT32, Shape
from ..codegen.emitter import Emitter
from ..codegen.functions import exp
from ..codegen.memory import Pointer
from ..codegen.values import Value
from .kernel import Axis, Index, Kernel, advanced, counts
from .operations import maximum, minimum
from .reduce import across_lanes

Item = TypeVar("Item")


class SuppressionOperands(NamedTuple, Generic[Item]):
    boxes: Item
    scores: Item
    iou_threshold: Item
    score_threshold: Item
    sigma: Item
    kept_indices: Item
    kept_scores: Item
    kept_count: Item
    candidates: Item
    """Working memory: a row for each of a Candidate's fields, with room for one vector more than the boxes."""


class Candidate(NamedTuple, Generic[Item]):
    top: Item
    left: Item
    bottom: Item
    right: Item
    score: Item
    number: Item


@dataclass(frozen=True)
class Suppression(Kernel):
    """A cell is one class of one image. Its boxes that score high enough are packed, and then swept in vectors."""

    axes: tuple[Axis, ...]
    boxes: int
    box_stride: int
    side_stride: int
    score_stride: int
    capacity: int
    inclusive: bool
    lanes: int

    @property
    def grid(self) -> Shape:
        return counts(self.axes)

    def emit(self, code: Emitter, cell: list[Index], *pointers: Pointer) -> None:
        operands = SuppressionOperands(*advanced(pointers, self.axes, cell))
        rows = Candidate(
            *(operands.candidates + row * (self.boxes + self.lanes) for row in range(len(Candidate._fields)))
        )
        rows = rows._replace(number=rows.number.view(INT32))
        self._clear(code, operands)
        length = self._pack(code, operands, rows)
        kept = code.variable(code.constant(0))
        with code.repeat() as again:
            score, place = self._best(code, rows.score, length)
            is_found = score > -math.inf
            with code.when(is_found):
                best = Candidate(*((row + place).load() for row in rows))
                (operands.kept_indices + kept.value).store(best.number)
                (operands.kept_scores + kept.value).store(best.score)
                kept.value = kept.value + 1
                (rows.score + place).store(score.like(-math.inf))
                self._suppress(code, operands, rows, length, best)
            again.append(is_found & (kept.value < self.capacity))
        operands.kept_count.store(kept.value.astype(INT32))

    def _clear(self, code: Emitter, operands: SuppressionOperands[Pointer]) -> None:
        for start, count in code.chunks(self.capacity, self.lanes):
            for output in (operands.kept_indices, operands.kept_scores):
                (output + start).store(code.constant(0, output.dtype, self.lanes), count)

    def _pack(self, code: Emitter, operands: SuppressionOperands[Pointer], rows: Candidate[Pointer]) -> Value:
        """Fills the rows, and gives their length. A score of minus infinity marks a place that is empty."""
        threshold = operands.score_threshold.load()
        length = code.variable(code.constant(0))
        with code.loop(self.boxes) as number:
            score = (operands.scores + number * self.score_stride).load()
            with code.when(score > threshold):
                box = operands.boxes + number * self.box_stride
                y0, x0, y1, x1 = ((box + side * self.side_stride).load() for side in range(4))
                sides = minimum(y0, y1), minimum(x0, x1), maximum(y0, y1), maximum(x0, x1)
                for row, value in zip(rows, Candidate(*sides, score, code.index(number).astype(INT32)), strict=True):
                    (row + length.value).store(value)
                length.value = length.value + 1
        for row in rows:
            (row + length.value).store(code.constant(-math.inf if row is rows.score else 0, row.dtype, self.lanes))
        return length.value

    def _best(self, code: Emitter, scores: Pointer, length: Value) -> tuple[Value, Value]:
        """The highest score, and the first place that has it."""
        highest = code.variable(code.constant(-math.inf, FLOAT32, self.lanes))
        starts = code.variable(code.constant(0, INT32, self.lanes))
        with code.loop(length, step=self.lanes) as start:
            chunk = (scores + start).load(self.lanes)
            is_higher = chunk > highest.value
            highest.value = is_higher.select(chunk, highest.value)
            starts.value = is_higher.select(starts.value.like(code.index(start).astype(INT32)), starts.value)
        score = across_lanes(Value.at_least, highest.value).lane(0)
        places = starts.value + starts.value.listing(range(self.lanes))
        return score, across_lanes(Value.at_most, highest.value.compare("==", score).select(places, self.boxes)).lane(0)

    def _suppress(
        self,
        code: Emitter,
        operands: SuppressionOperands[Pointer],
        rows: Candidate[Pointer],
        length: Value,
        best: Candidate[Value],
    ) -> None:
        iou_threshold = operands.iou_threshold.load()
        score_threshold = operands.score_threshold.load()
        sigma = operands.sigma.load()
        best = Candidate(*(value.broadcast(self.lanes) for value in best))
        with code.loop(length, step=self.lanes) as start:
            others = Candidate(*((row + start).load(self.lanes) for row in rows))
            overlap = _overlap(others, best)
            score = code.variable(others.score)
            with code.when(sigma > 0):
                score.value = score.value * exp(overlap * (-0.5 / sigma) * overlap)
            is_dropped = overlap.compare(">=" if self.inclusive else ">", iou_threshold)
            stays = ~is_dropped & (score.value > score_threshold)
            (rows.score + start).store(stays.select(score.value, -math.inf))


def _overlap(others: Candidate[Value], box: Candidate[Value]) -> Value:
    """Intersection over union, which is 0 for a box without area."""
    areas = _area(others)
    area = _area(box)
    height = others.bottom.at_most(box.bottom) - others.top.at_least(box.top)
    width = others.right.at_most(box.right) - others.left.at_least(box.left)
    shared = height.at_least(0) * width.at_least(0)
    return ((area > 0) & (areas > 0)).select(shared / (area + areas - shared), 0)


def _area(box: Candidate[Value]) -> Value:
    return (box.bottom - box.top) * (box.right - box.left)
