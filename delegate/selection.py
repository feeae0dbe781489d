"""Chooses the operators to take. LiteRT asks once, before it knows any shape, so each is tried on shapes of our own."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from ..core.backends.registry import find_backends
from ..core.errors import Error, LayerError, UnsupportedError
from ..core.graph import Graph, Tensor, counting_layers
from ..core.layers import StandIn
from ..core.runtime.plan import make_plan
from ..core.tensor import Shape
from ..parsers.tflite.entry import open_axes
from ..parsers.tflite.model import ABSENT, Model, StoredOperator, StoredTensor
from ..parsers.tflite.tensors import type_name
from .options import DelegateOptions
from .piece import Piece, tensors_with_memory

TRIAL_SIZES = (1, 256)
"""For open sizes. The second is for models that the first does not fit, such as those with unpadded convolutions."""

SHAPED_BY_DATA = ("WHERE", "UNIQUE")

VARYING = "its shapes may change from run to run, and each shape would be compiled anew"
STATEFUL = "it uses state that only LiteRT can share with the rest of the model"


@dataclass(frozen=True)
class Subject:
    """A subgraph as LiteRT offers it."""

    model: Model
    index: int
    offered: Collection[int]
    """The positions of the operators that no other delegate has."""
    is_called: bool
    """Whether another subgraph runs it, and not the program."""
    may_hide_state: bool
    """Whether resource variables could be ours alone: nothing else reaches them, and one partition may hold it all."""


def reasons_to_leave(subject: Subject, options: DelegateOptions) -> dict[int, str]:
    """By position, for the operators that are not taken."""
    trials = []
    for size in TRIAL_SIZES:
        trials.append(trial := _Trial(subject, options, size))
        if subject.may_hide_state and trial.takes_whole():
            return {}
        with counting_layers():
            trial.run()
        if not (trial.has_open_sizes and trial.has_misfits):
            break
    return min((trial.reasons for trial in trials), key=len)


class _Trial:
    def __init__(self, subject: Subject, options: DelegateOptions, open_size: int) -> None:
        self.reasons: dict[int, str] = {}
        self.has_open_sizes = False
        self.has_misfits = False
        self._subject = subject
        backends = find_backends(options.backends, options.settings.options)
        self._backends = [backend for backend in backends if not backend.why_unavailable()]
        self._settings = replace(options.settings, backends=backends)
        self._open_size = open_size
        self._subgraph = subgraph = subject.model.subgraph(subject.index)
        self._shapes = {index: self._trial_shape(subgraph.tensors[index]) for index in tensors_with_memory(subgraph)}
        self._static: dict[int, Tensor] = {}
        """What taken operators make of constants and shapes alone."""
        self._inferred: set[int] = set()
        """The tensors whose shapes follow from those of their operators' inputs."""
        self._varying = {i for i in subgraph.inputs if subject.is_called and open_axes(subgraph.tensors[i])}
        self._readers = Counter(index for operator in subgraph.operators for index in set(operator.inputs))

    def takes_whole(self) -> bool:
        piece = Piece(self._subject.model, self._subject.index)
        computed = {index for operator in self._subgraph.operators for index in operator.outputs}
        try:
            with counting_layers():
                for index in self._shapes.keys() - computed:
                    piece.add_input(index, self._shapes[index])
                for operator in self._subgraph.operators:
                    piece.add(operator)
                self._check_backends(piece.graph(self._subgraph.outputs))
        except Error:
            return False
        return True

    def run(self) -> None:
        for position, operator in enumerate(self._subgraph.operators):
            try:
                self._take(position, operator)
            except Error as error:
                self.reasons[position] = str(error)
                self.has_misfits |= isinstance(error, LayerError)
                if self._has_varying_outputs(operator):
                    self._varying.update(operator.outputs)
        self._leave_what_only_litert_needs()

    def _take(self, position: int, operator: StoredOperator) -> None:
        self._check_operands(position, operator)
        piece = Piece(self._subject.model, self._subject.index)
        for index in dict.fromkeys(operator.inputs):
            if index in self._static:
                piece[index] = self._static[index]
            elif index in self._shapes:
                piece.add_input(index, self._shapes[index])
        piece.add(operator)
        self._shapes.update((index, piece[index].shape) for index in operator.outputs)
        self._inferred.update(operator.outputs)
        if piece.has_hidden_state:
            raise UnsupportedError(STATEFUL)
        self._check_backends(piece.graph([*operator.outputs, *piece.changed_variables()]))
        self._static.update((index, piece[index]) for index in operator.outputs if piece[index].is_static)

    def _check_operands(self, position: int, operator: StoredOperator) -> None:
        if position not in self._subject.offered:
            raise UnsupportedError("another delegate has it")
        if self._varying.intersection(operator.inputs):
            raise UnsupportedError(VARYING)
        if operator.kind in SHAPED_BY_DATA:
            raise UnsupportedError("the shape of its output depends on the data")
        operands = {i: self._subgraph.tensors[i] for i in (*operator.inputs, *operator.outputs) if i != ABSENT}
        # When LiteRT groups operators, it does not keep the order of those that share a variable tensor.
        is_shared = any(x.is_variable and self._readers[index] > 1 for index, x in operands.items())
        if is_shared or operator.kind == "CALL_ONCE" or "RESOURCE" in map(type_name, operands.values()):
            raise UnsupportedError(STATEFUL)

    def _check_backends(self, graph: Graph) -> None:
        """A plan is slow to make, and is needed only to see whether the optimizer clears a refused layer away."""
        nodes = (node for node in graph.nodes if not node.is_static or isinstance(node.layer, StandIn))
        if not any(all(backend.rules.reasons(node) for backend in self._backends) for node in nodes):
            return
        for layer in make_plan(graph, self._settings).report.layers:
            if layer.backend is None and layer.holder is None:
                causes = (f"on {name}, {', and '.join(reasons)}" for name, reasons in layer.reasons.items())
                raise UnsupportedError(" and ".join(causes))

    def _has_varying_outputs(self, operator: StoredOperator) -> bool:
        """For an operator that is left, whether the values of its inputs may decide the shapes of its outputs."""
        if operator.kind in SHAPED_BY_DATA or self._varying.intersection(operator.inputs):
            return True
        if self._inferred.issuperset(operator.outputs):
            return False
        tensors = self._subgraph.tensors
        inputs = [tensors[index] for index in operator.inputs if index in self._shapes and index not in self._static]
        # An open size comes from an input's, unless integers that are computed might give it.
        has_integers = any(type_name(x) in ("INT32", "INT64") for x in inputs)
        inherited = 0 if has_integers else max(map(len, map(open_axes, inputs)), default=0)
        return any(len(open_axes(tensors[index])) > inherited for index in operator.outputs)

    def _leave_what_only_litert_needs(self) -> None:
        """LiteRT computes a constant or a shape once, and may then use it as one. From us it would come in each run."""
        wanted = set(self._subgraph.outputs)
        for position, operator in reversed(list(enumerate(self._subgraph.operators))):
            if position in self.reasons:
                continue
            if operator.outputs and all(index in self._static and index not in wanted for index in operator.outputs):
                self.reasons[position] = "its result is constant, and no operator that is taken reads it"
            else:
                wanted.update(operator.inputs)

    def _trial_shape(self, stored: StoredTensor) -> Shape:
        """A batch stays as it is where another size is open."""
        axes = open_axes(stored)
        self.has_open_sizes |= bool(axes)
        grown = [axis for axis in axes if axis or len(axes) == 1]
        return tuple(max(size, self._open_size) if axis in grown else size for axis, size in enumerate(stored.shape))
