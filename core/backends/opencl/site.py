"""What a kernel's generator is given: one node's operands, and ways to launch work on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from ...graph import Node
from ...layer import Layer
from ...tensor import INT64, Array, Shape
from ..fusion import Fused
from ..protocol import Timing
from ..views import Buffer, View
from .codegen.kernel import KernelWriter, Value, innermost, tile_count
from .codegen.steps import write_step
from .device import Device

Generator: TypeAlias = Callable[[Any, "Site"], View]
"""From a layer and its site to the place of its result."""

KERNELS: dict[type[Layer], Generator] = {}


def generates(*kinds: type[Layer]) -> Callable[[Generator], Generator]:
    def register(generator: Generator) -> Generator:
        KERNELS.update(dict.fromkeys(kinds, generator))
        return generator

    return register


@dataclass(frozen=True)
class Launch:
    source: str
    arguments: list[Buffer | Array]
    items: int
    team: int = 1
    """If above 1, each item is shared by a work-group, whose size is a power of two up to this."""


@dataclass(frozen=True)
class Check:
    """A kernel cannot raise an error, so the host judges some records after the run."""

    layer: str
    records: slice
    judge: Callable[[Array], object]


@dataclass
class Shared:
    """What the sites of a partition have in common."""

    device: Device
    rearranged: dict[object, View] = field(default_factory=dict)
    """Copies in another layout, so that an operand of many layers is copied only once."""
    records: Buffer = field(default_factory=lambda: Buffer(0))
    """Where kernels leave int64 numbers for the checks. Each run starts it at zero."""
    checks: list[Check] = field(default_factory=list)


class Site:
    """`inputs`, `infos` and `result` are those of the node's own layer; `finish` adds the layers fused into it."""

    def __init__(self, node: Node, views: list[View], shared: Shared) -> None:
        self._node, self._fused, self.shared, self.device = node, Fused.of(node), shared, shared.device
        self.layer, arity = self._fused.head, self._fused.arity
        self.inputs, self.infos = views[:arity], node.input_infos[:arity]
        self.result = node.output.info.with_encoding(self._fused.encoding)
        self.output = View.new(node.output.shape, node.output.info.dtype)
        self.launches: list[Launch] = []
        self._operands = [view.broadcast(self.output.shape) for view in views[arity:]]

    @property
    def timing(self) -> Timing:
        """Its row of the profile, all but the time."""
        kinds = (layer.kind for layer in (self.layer, *(step.layer for step in self._fused.steps)))
        return replace(Timing.of(self._node, 0), kernel=" + ".join(kinds))

    @contextmanager
    def launch(self, code: KernelWriter, grid: Shape, team: int = 1) -> Iterator[list[str]]:
        """Runs what is written inside once for each point of a grid, and yields its coordinates."""
        items = math.prod(grid)
        if team == 1:  # Work-groups are whole, so there may be more items than points.
            code.line(f"if (get_global_id(0) >= {items}) return;")
        yield code.coordinates(code.index("get_global_id(0)" if team == 1 else "get_group_id(0)"), grid)
        self.launches.append(Launch(code.source, code.arguments, items, team))

    @contextmanager
    def each_vector(self, code: KernelWriter, size: int, team: int = 1) -> Iterator[str]:
        """Runs what is written inside for each vector of so many elements, and yields where that one is."""
        with self.launch(code, (size // code.run, tile_count(code.run, code.lanes)), team) as (row, vector):
            yield code.index(f"{row} * {code.run} + {code.tile_start(vector, code.lanes, code.run)}")

    def kernel(self, *views: View) -> KernelWriter:
        """A kernel whose vectors are as long as these views of the output's shape allow, and those of `finish`."""
        return KernelWriter(self.device, min(innermost(view)[0] for view in (*views, *self._operands, self.output)))

    def finish(self, code: KernelWriter, at: str, result: Value) -> None:
        """Takes the layer's stored result through the layers that are fused into it, and to the output."""
        operands = (code.load(view, at) for view in self._operands)
        for step in self._fused.steps:
            inputs = [result if index in step.chained else next(operands) for index in range(len(step.inputs))]
            result = write_step(code, step, inputs)
        code.store(self.output, at, result)

    def copy(self, source: View, target: View) -> View:
        if target.size:
            source = source.broadcast(target.shape)
            code = KernelWriter(self.device, min(innermost(source)[0], innermost(target)[0]))
            with self.each_vector(code, target.size) as at:
                code.store(target, at, code.convert(code.load(source, at), target.dtype))
        return target

    def dense(self, view: View) -> View:
        if view.is_dense:
            return view
        if view not in self.shared.rearranged:
            self.shared.rearranged[view] = self.copy(view, View.new(view.shape, view.dtype))
        return self.shared.rearranged[view]

    def with_rows(self, view: View) -> View:
        """The same elements, next to each other along the last axis."""
        return view if view.strides[-1] == 1 else self.dense(view)

    def reshaped(self, view: View, shape: Shape) -> View:
        """Copies only if it must."""
        return view.reshaped(shape) or self.reshaped(self.dense(view), shape)

    def record(self, count: int, judge: Callable[[Array], object]) -> View:
        """A place for so many numbers, which `judge` gets after each run and may refuse."""
        records = self.shared.records
        start = records.nbytes // INT64.itemsize
        records.nbytes += count * INT64.itemsize
        self.shared.checks.append(Check(repr(self._node), slice(start, start + count), judge))
        return View(records, INT64, (count,), (1,), start)
