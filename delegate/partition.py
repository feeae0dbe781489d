"""Operators that LiteRT has replaced by one node of ours."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from ..core.errors import within
from ..core.graph import Graph, Tensor, counting_layers
from ..core.runtime.network import Network
from ..core.tensor import Array, Shape
from ..parsers.limits import check_limits
from ..parsers.tflite.model import Model
from .collector import note_garbage
from .context import Context
from .options import DelegateOptions
from .piece import Piece, name_of, tensors_with_memory

KEPT_VERSIONS = 4
"""For how many sets of shapes a partition keeps its code, so that a program may go back and forth between them."""

Givens: TypeAlias = tuple[Shape | Tensor, ...]
"""For each input of a partition its shape or, if it is static, the tensor itself."""


@dataclass(frozen=True)
class Surroundings:
    """What the partitions of one subgraph share."""

    model: Model
    source: str
    index: int
    context: Context
    options: DelegateOptions
    read_by_litert: set[int]
    static: dict[int, Tensor] = field(default_factory=dict)
    """What earlier partitions make of constants and shapes alone. Later ones need that to compile, not to run."""


@dataclass(frozen=True)
class Version:
    """A partition compiled for one shape of each input. Tensors go by their indices in the subgraph."""

    network: Network
    """From the inputs and the hidden states, to the outputs, the variables and the hidden states."""
    inputs: list[int]
    outputs: list[int]
    variables: list[int]
    """The inputs that a run changes."""
    initial_states: list[Array]
    shapes: dict[int, Shape]
    static: dict[int, Tensor]


class DelegatedPartition:
    def __init__(
        self, site: Surroundings, positions: Sequence[int], inputs: Sequence[int], outputs: Sequence[int]
    ) -> None:
        self._site = site
        self._positions = positions
        self._inputs = sorted(tensors_with_memory(site.model.subgraph(site.index)).intersection(inputs))
        self._outputs = outputs
        self._versions: dict[Givens, Version] = {}
        """The one that was used last comes last."""
        self._hidden_states: list[Array] = []

    def prepare(self) -> None:
        """Compiles for the shapes that the inputs have now, and tells LiteRT those of the outputs."""
        site = self._site
        givens = tuple(site.static.get(index) or site.context.shape(index) for index in self._inputs)
        with within(site.source):
            self._version = version = self._versions.pop(givens, None) or self._compiled(givens)
        self._versions = dict([*self._versions.items(), (givens, version)][-KEPT_VERSIONS:])
        for index, shape in version.shapes.items():
            site.context.resize(index, shape)
            site.static.pop(index, None)
        site.static.update(version.static)
        if [x.shape for x in self._hidden_states] != [x.shape for x in version.initial_states]:
            self._hidden_states = [state.copy() for state in version.initial_states]
        self._ends = [*version.inputs, *version.outputs]
        self._places: list[int | None] | None = None

    def invoke(self) -> None:
        places = self._site.context.places(self._ends)
        if places != self._places:
            self._bind()
            self._places = places
        for state, before in self._states:
            before[...] = state
        try:
            self._version.network.run_in_place(self._arguments, self._results)
        except BaseException:  # The outputs must not pass for this run's, and the states stay as they were.
            for result in self._results:
                result.fill(0)
            for state, before in self._states:
                state[...] = before
            raise

    def _bind(self) -> None:
        """Views LiteRT's memory. Only states are copied, since a network cannot write where it reads."""
        version, context = self._version, self._site.context
        network = version.network
        inputs = [context.array(*pair) for pair in zip(version.inputs, network.inputs.values(), strict=False)]
        outputs = [context.array(*pair) for pair in zip(version.outputs, network.outputs.values(), strict=False)]
        self._arguments = [*inputs, *self._hidden_states]
        self._states = []
        for place in (*map(version.inputs.index, version.variables), *range(len(inputs), len(self._arguments))):
            state = self._arguments[place]
            self._arguments[place] = state.copy()
            self._states.append((state, self._arguments[place]))
        self._results = [*outputs, *(state for state, _ in self._states)]

    def _compiled(self, givens: Givens) -> Version:
        site = self._site
        note_garbage(len(site.model.content) * len(self._positions) // len(site.model.subgraph(site.index).operators))
        piece = self._translated(givens)
        static = {index: piece[index] for index in self._outputs if piece[index].is_static}
        outputs = [index for index in self._outputs if index not in static or index in site.read_by_litert]
        variables = piece.changed_variables()
        graph = piece.graph([*outputs, *variables])
        check_limits(graph)
        return Version(
            self._network(Graph.between(graph.arguments, graph.results)),
            [index for index in self._inputs if index not in site.static],
            outputs,
            variables,
            [state.initial for state in graph.states],
            {index: piece[index].shape for index in self._outputs},
            static,
        )

    def _translated(self, givens: Givens) -> Piece:
        piece = Piece(self._site.model, self._site.index)
        subgraph = self._site.model.subgraph(self._site.index)
        for index, given in zip(self._inputs, givens, strict=True):
            if isinstance(given, Tensor):
                piece[index] = given
            else:
                piece.add_input(index, given)
        with counting_layers():
            for position in self._positions:
                operator = subgraph.operators[position]
                with within(f"operator {position} ({operator.kind} {name_of(operator, subgraph)!r})"):
                    piece.add(operator)
        return piece

    def _network(self, graph: Graph) -> Network:
        """LiteRT cannot have an operator back, so CpuRef runs one that a backend refuses only in these shapes."""
        options = self._site.options
        network = Network(graph, replace(options.settings, backends=[*options.backends, "CpuRef"]))
        for layer in network.report.layers:
            severity = "debug" if layer.backend in options.backends else "warning"
            options.log(severity, f"{layer.type} {layer.name!r} runs on {layer.backend}")
        return network
