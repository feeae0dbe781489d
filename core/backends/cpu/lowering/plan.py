"""Collects the launches that run a partition, and keeps track of where each tensor is."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from ....errors import within
from ....graph import Graph, Node, Tensor, ancestors
from ....layers import BatchMatMul, Layer
from ....optimizer.folding import value_of
from ....tensor import INT64, DType, Shape, TensorInfo
from ...fusion import Fused, Step
from ...views import View
from ..codegen.target import Target
from ..kernels.elementwise import Map
from ..kernels.epilogue import Epilogue
from ..kernels.kernel import Kernel, Routine
from .loops import axes_of, lengthened, merged, transposition


@dataclass(frozen=True)
class Site:
    """A layer to lower, with the steps fused after it. `result` is the layer's own, and `output` the last step's."""

    inputs: tuple[Tensor, ...]
    result: TensorInfo
    steps: tuple[Step, ...]
    step_operands: tuple[Tensor, ...]
    output: Tensor


@dataclass(frozen=True)
class Rows:
    """Says that a launch's cells go through the rows of each image in order, equally many for each."""

    count: int
    """In one image."""
    reads_input: bool
    """Whether a row takes only the kernel's `rows_read` of the first operand."""
    output: int | None
    """The operand that each row fills one row of."""


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    operands: tuple[View, ...]
    node: Node | None
    cost: int
    """Roughly how many vector instructions it takes."""
    multiplies: int = 0
    rows: Rows | None = None

    @functools.cached_property
    def routine(self) -> Routine:
        return Routine(self.kernel, tuple(view.dtype for view in self.operands))


@dataclass(frozen=True, eq=False)
class Label:
    """A place among the launches."""


@dataclass(frozen=True)
class Jump:
    """Goes on at the label if the condition, one boolean, is false."""

    condition: View
    label: Label


Lowering: TypeAlias = Callable[[Any, Site, "Plan"], Iterator[None] | None]

LOWERINGS: dict[type[Layer], Lowering] = {}


def lowers(*kinds: type[Layer]) -> Callable[[Lowering], Lowering]:
    """Registers a function of (layer, site, plan) that launches a layer's kernels.

    One that wants its inputs in some place is a generator. Up to its `yield` it runs before their
    producers are lowered, and may `wish`; the rest runs in the layer's turn.
    """

    def register(function: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(kinds, function))
        return function

    return register


class Plan:
    def __init__(self, graph: Graph, target: Target) -> None:
        self.target = target
        self.sequence: list[Launch | Label | Jump] = []
        self.inputs, self.states, self.outputs = (
            [View.new(tensor.shape, tensor.info.dtype, is_external=True) for tensor in ends]
            for ends in (graph.inputs.values(), (state.tensor for state in graph.states), graph.outputs.values())
        )
        self.updates = [View.new(state.shape, state.dtype) for state in self.states]
        self.fault = View.new((3,), INT64, is_external=True)
        """Where a kernel records bad data, which ends the run."""
        self.node: Node | None = None
        self.needed_dense: set[Tensor] = set()
        """Tensors to make dense as soon as they exist, so that the copy interrupts no pipeline later."""
        self._views = dict(zip(graph.arguments, (*self.inputs, *self.states), strict=True))
        self._wishes = dict(zip(graph.results, (*self.outputs, *self.updates), strict=True))

    def wish(self, tensor: Tensor, view: View) -> None:
        """Asks a tensor's producer to write it here. If it does not, `copy` still gets it there."""
        if view.has_rows:
            self._wishes.setdefault(tensor, view)

    def wished(self, tensor: Tensor) -> View | None:
        return self._wishes.get(tensor)

    def output(self, tensor: Tensor, plain: bool = False) -> View:
        """Where to write a tensor. It has rows; if `plain`, it is dense and of the tensor's own type too."""
        view = self._wishes.get(tensor)
        if view is None or (plain and not (view.is_dense and view.dtype == tensor.info.dtype)):
            view = View.new(tensor.shape, tensor.info.dtype)
        return self.bind(tensor, view)

    def bind(self, tensor: Tensor, view: View) -> View:
        self._views[tensor] = view
        return view

    def view(self, tensor: Tensor) -> View:
        """A tensor as it lies: with any strides, and perhaps held in another type."""
        if tensor not in self._views:
            self._views[tensor] = View.constant(value_of(tensor)) if tensor.info.size else self.output(tensor)
        return self._views[tensor]

    def stored(self, tensor: Tensor, fits: Callable[[View], bool] = lambda view: True) -> View:
        """A tensor in its own type; as a dense copy, unless it already lies in a way that fits."""
        view = self.view(tensor)
        if view.dtype == tensor.info.dtype and fits(view):
            return view
        return self.bind(tensor, self.copy(view, View.new(tensor.shape, tensor.info.dtype), tensor.info.dtype))

    def rows(self, tensor: Tensor) -> View:
        return self.stored(tensor, lambda view: view.has_rows)

    def dense(self, tensor: Tensor) -> View:
        return self.stored(tensor, lambda view: view.is_dense)

    def epilogue_operands(self, site: Site) -> list[View]:
        return [self.output(site.output), *(self.view(x).broadcast(site.output.shape) for x in site.step_operands)]

    def launch(
        self, kernel: Kernel, operands: Sequence[View], cost: int, multiplies: int = 0, rows: Rows | None = None
    ) -> None:
        self.sequence.append(Launch(kernel, tuple(operands), self.node, cost, multiplies, rows))

    def map(self, source: View, dtype: DType, steps: tuple[Step, ...], operands: Sequence[View]) -> None:
        """Launches steps on a source of this type. The operands are an epilogue's."""
        views, shape = (source.broadcast(operands[0].shape), *operands), operands[0].shape
        axes = merged(axes_of(shape, *(view.strides for view in views)), len(views))
        axes, views = lengthened(axes, views)
        # Operands that have to be gathered lane by lane gain nothing from more than one register.
        lanes = self.target.lanes * (4 if set(axes[-1].strides) <= {0, 1} else 1)
        kernel = Map(axes, lanes, dtype, Epilogue(steps, axes[-1].strides[1:]))
        self.launch(kernel, views, operands[0].size * (2 + len(steps)) * 4 // min(lanes, axes[-1].count))

    def copy(self, source: View, destination: View, dtype: DType) -> View:
        """Copies values of this type, unless they are in place already."""
        if not destination.size or source == destination:
            return destination
        source = source.broadcast(destination.shape)
        if kernel := transposition(source, destination, dtype, self.target.lanes):
            self.launch(kernel, [source, destination], destination.size // 2)
        else:
            self.map(source, dtype, (), [destination])
        return destination


def lane_strides(operands: Sequence[View]) -> Shape:
    """How far each moves from one channel to the next."""
    return tuple(view.strides[-1] if view.shape[-1] > 1 else 1 for view in operands)


def lower(graph: Graph, target: Target) -> Plan:
    plan = Plan(graph, target)
    nodes = ancestors(graph.results, set(graph.arguments).__contains__, _ordered_inputs)
    nodes = [node for node in nodes if node.output.info.size and not node.is_static]
    started = {node: _start(node, plan) for node in reversed(nodes)}
    for node in nodes:
        plan.node = node
        with within(repr(node)):
            started.pop(node)()
            if node.output in plan.needed_dense:
                plan.dense(node.output)
    for tensor, result in zip(graph.results, (*plan.outputs, *plan.updates), strict=True):
        plan.copy(plan.view(tensor), result, tensor.info.dtype)
    _commit_states(plan)
    return plan


def _commit_states(plan: Plan) -> None:
    """Last, so that a fault leaves them as they were. The copies count as no work, so no pause falls between them."""
    first = len(plan.sequence)
    for update, state in zip(plan.updates, plan.states, strict=True):
        plan.copy(update, state, state.dtype)
    plan.sequence[first:] = [replace(copy, cost=0) for copy in plan.sequence[first:] if isinstance(copy, Launch)]


def _ordered_inputs(node: Node) -> Sequence[Tensor]:
    """A product's first operand is made last, so that it can flow straight in, as attention's weights do."""
    return node.inputs[::-1] if isinstance(Fused.of(node).head, BatchMatMul) else node.inputs


def _start(node: Node, plan: Plan) -> Callable[[], object]:
    """Lets a node make its wishes, and returns what lowers it."""
    fused = Fused.of(node)
    result = node.output.info.with_encoding(fused.encoding)
    site = Site(node.inputs[: fused.arity], result, fused.steps, node.inputs[fused.arity :], node.output)
    function = LOWERINGS[type(fused.head)]
    if not inspect.isgeneratorfunction(function):
        return lambda: function(fused.head, site, plan)
    rest = function(fused.head, site, plan)
    next(rest)
    return lambda: list(rest)
