"""Puts a file's layers in order, connects them and finds the ends. Files list layers in any order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

from ...core.errors import FormatError, InputError, UnsupportedError, within
from ...core.graph import Graph, Node, Origin, State, Tensor
from ...core.layers import Builder, StandIn
from ...core.metadata import Metadata
from ...core.optimizer.tracing import current_trace
from ...core.tensor import Shape
from ...schemas.conventions import MEASURE, STATE
from ...schemas.reader import Table
from ..inputs import declare_inputs, input_shapes
from ..request import Request
from .operation import READERS, Operation
from .own import parameters_of, read_own_layer
from .sizes import MeasuredSizes
from .tensors import Declared, read_constant, read_declared, required


@dataclass(frozen=True)
class _Entry:
    """A layer of the file, with its slots in order."""

    kind: str
    table: Table
    base: Table
    inputs: list[Table]
    outputs: list[Declared]

    @property
    def own_kind(self) -> str | None:
        own = self.table.get("own")
        return own.kind if own else None

    @property
    def place(self) -> str:
        return f"layer {self.base.index} ({self.kind} {self.base.layerName!r})"


def read_graph(root: Table, request: Request) -> Graph:
    """From the root table of a file."""
    reader = _Connector(root, MeasuredSizes())
    shapes = input_shapes(request, {name: entry.outputs[0].shape for name, entry in reader.starts.items()})
    inputs = {name: reader.add_input(name, shapes[name]) for name in reader.starts}
    declare_inputs(request, inputs)
    graph = reader.graph(inputs, can_measure=True)
    graph = replace(graph, outputs=request.choose_outputs(graph.outputs, reader.named_tensors()))
    graph.nodes  # noqa: B018 (It checks that every tensor has a source.)
    return graph


def _read_inner_graph(sizes: MeasuredSizes, root: Table, shapes: Sequence[Shape] | None) -> Graph:
    """One that a layer holds."""
    reader = _Connector(root, sizes)
    if shapes is None:
        shapes = [entry.outputs[0].info.shape for entry in reader.starts.values()]
    if len(shapes) != len(reader.starts):
        raise FormatError(f"a graph of {len(reader.starts)} inputs is given {len(shapes)} shapes")
    inputs = {name: reader.add_input(name, shape) for name, shape in zip(reader.starts, shapes, strict=True)}
    graph = reader.graph(inputs, can_measure=False)
    graph.nodes  # noqa: B018
    return graph


def _entries(layers: Iterable[Table]) -> dict[int, _Entry]:
    entries: dict[int, _Entry] = {}
    for position, any_layer in enumerate(layers):
        with within(f"layer {position}"):
            name, table = any_layer.layer or ("", None)
            table = required(table, "its content")
            base = required(table.base, "its base")
            base = required(base.get("base", base), "its base")
            outputs = [read_declared(slot.tensorInfo) for slot in _in_order(base.outputSlots)]
            entry = _Entry(name.removesuffix("Layer"), table, base, _in_order(base.inputSlots), outputs)
            counts = (len(entry.inputs), len(outputs))
            if counts != {"Input": (0, 1), "Output": (1, 0)}.get(entry.kind, (counts[0], counts[1] or 1)):
                raise FormatError(f"{entry.kind} cannot have {counts[0]} inputs and {counts[1]} outputs")
            if entries.setdefault(base.index, entry) is not entry:
                raise FormatError(f"its index {base.index} is that of another layer")
    return entries


def _in_order(slots: Sequence[Table]) -> list[Table]:
    ordered = sorted(slots, key=lambda slot: int(slot.index))
    if (numbers := [slot.index for slot in ordered]) != list(range(len(slots))):
        raise FormatError(f"its slots have the numbers {numbers[:20]}")
    return ordered


def _bound(root: Table, entries: dict[int, _Entry], kind: str) -> dict[str, _Entry]:
    """The inputs or the outputs, in order. One with no name of its own gets one."""
    by_binding = root.featureVersions and root.featureVersions.bindingIdsScheme
    candidates = {
        entry.table.base.layerBindingId if by_binding else index: entry
        for index, entry in reversed(entries.items())
        if entry.kind == kind
    }
    bound: dict[str, _Entry] = {}
    for position, number in enumerate(root[f"{kind.lower()}Ids"]):
        if number not in candidates:
            raise FormatError(f"{kind.lower()} {number} is listed twice, or has no {kind} layer; the file is damaged")
        entry = candidates.pop(number)
        name = entry.base.layerName or f"{kind.lower()}_{position}"
        while name in bound:
            name += f"_{position}"
        bound[name] = entry
    return bound


def _metadata(starts: dict[str, _Entry], ends: dict[str, _Entry]) -> Metadata:
    inputs, outputs = (
        {name: table for name, entry in entries.items() if (table := entry.table.base.metadata)}
        for entries in (starts, ends)
    )
    return Metadata(
        {name: table.labels for name, table in outputs.items() if table.labels},
        {name: (table.mean, table.std) for name, table in inputs.items() if table.mean or table.std},
        {name: table.sampleRate for name, table in inputs.items() if table.sampleRate},
        bgr={name: True for name, table in inputs.items() if table.bgr},
        invert={name: True for name, table in inputs.items() if table.invert},
        resize={name: table.resize for name, table in inputs.items() if table.resize},
        layouts={name: table.layout for name, table in outputs.items() if table.layout},
    )


def _producers_first(entries: dict[int, _Entry]) -> list[_Entry]:
    """A layer also follows the last measure before it, whose sizes it may use."""
    sources = {}
    measure: list[int] = []
    for index, entry in entries.items():
        with within(entry.place):
            sources[index] = [*measure, *(_source(entries, slot.connection)[0] for slot in entry.inputs)]
        measure = [index] if entry.own_kind == MEASURE else measure
    try:
        return [entries[index] for index in TopologicalSorter(sources).static_order()]
    except CycleError as error:
        raise FormatError(f"{entries[error.args[1][0]].place} is in a cycle: it reads its own result") from error


def _source(entries: dict[int, _Entry], connection: Table | None) -> tuple[int, int]:
    index, slot = required(connection, "a connection").values()
    if index not in entries or slot >= len(entries[index].outputs):
        raise FormatError(f"it is connected to output {slot} of layer {index}, which does not exist")
    return index, slot


class _Connector:
    """Turns layers into tensors, each after its producers."""

    def __init__(self, root: Table, sizes: MeasuredSizes) -> None:
        self.entries = _entries(root.layers)
        self.starts = _bound(root, self.entries, "Input")
        self.ends = _bound(root, self.entries, "Output")
        self.is_ours = root.additions is not None
        self.states = root.additions.states if root.additions else []
        self.sizes = sizes
        self.has_old_depthwise_order = not (root.featureVersions and root.featureVersions.weightsLayoutScheme)
        self.tensors: dict[int, Sequence[Tensor]] = {}

    def graph(self, inputs: dict[str, Tensor], can_measure: bool) -> Graph:
        # A run's arguments are the inputs and then the states, and a measure may need the values of both.
        reads = (_source(self.entries, state.read)[0] for state in self.states)
        positions = {index: position for position, index in enumerate(reads, len(inputs))}
        trace = current_trace()
        for entry in _producers_first(self.entries):
            with within(entry.place):
                if entry.own_kind == MEASURE and not can_measure:
                    raise FormatError("nothing can be measured inside a branch or a loop")
                self.add(entry)
            if can_measure and entry.own_kind == STATE and (position := positions.get(entry.base.index)) is not None:
                trace.declare(self.tensors[entry.base.index][0], trace.arrays[position] if trace.arrays else None)
        outputs = {name: self.operand(entry.inputs[0]) for name, entry in self.ends.items()}
        return Graph(inputs, outputs, list(map(self.state, self.states)), metadata=_metadata(self.starts, self.ends))

    def add_input(self, name: str, shape: Shape) -> Tensor:
        entry = self.starts[name]
        (declared,) = entry.outputs
        if any(size not in (None, given) for size, given in zip(declared.shape or (), shape, strict=False)):
            raise InputError(
                f"input {name!r} is fixed at {list(declared.shape or ())} in a .armnn file; "
                f"for {list(shape)}, convert the original model again"
            )
        with within(entry.place):
            self.tensors[entry.base.index] = [Tensor(declared.with_shape(shape))]
        return self.tensors[entry.base.index][0]

    def add(self, entry: _Entry) -> None:
        if entry.kind not in ("Input", "Output"):
            self.tensors[entry.base.index] = self._outputs(entry, [self.operand(slot) for slot in entry.inputs])

    def tensor(self, connection: Table | None) -> Tensor:
        index, slot = _source(self.entries, connection)
        if index not in self.tensors:
            raise FormatError(f"{self.entries[index].place} is read, but is not among the model's inputs")
        return self.tensors[index][slot]

    def operand(self, slot: Table) -> Tensor:
        """A consumer may see the producer's bytes under another shape."""
        tensor = self.tensor(slot.connection)
        if not slot.isOverridden:
            return tensor
        return Builder().reshape(tensor, read_declared(slot.overriddenTensorInfo).info.shape)

    def state(self, state: Table) -> State:
        tensor, initial = self.tensor(state.read), read_constant(state.initial, "a state's first value").value
        if tensor.producer or tensor.value is not None or self.entries[state.read.sourceLayerIndex].kind != "StandIn":
            raise FormatError(f"layer {state.read.sourceLayerIndex} is not a state; the file is damaged")
        assert initial is not None
        return State(tensor, initial, self.tensor(state["update"]))

    def named_tensors(self) -> dict[str, Tensor]:
        """Each layer's first output under its name, and the others as name:1 and so on. The last of a name wins."""
        return {
            f"{name}:{slot}" if slot else name: tensor
            for index, tensors in self.tensors.items()
            if (name := self.entries[index].base.layerName)
            for slot, tensor in enumerate(tensors)
        }

    def _outputs(self, entry: _Entry, inputs: list[Tensor]) -> Sequence[Tensor]:
        build = Builder(Origin(entry.base.layerName, entry.base.operators if self.is_ours else (entry.kind,)))
        operation = Operation(entry.kind, entry.table, inputs, list(entry.outputs), build, self.has_old_depthwise_order)
        if own := entry.table.get("own"):
            if own.kind == STATE:
                return [Tensor(declared.info) for declared in entry.outputs]
            if own.kind == MEASURE:
                if len(inputs) != 1:
                    raise FormatError(f"it has {len(inputs)} inputs, but measures one")
                self.sizes.measure(inputs[0], parameters_of(own))
                return _as_declared(operation, inputs)
            layer = read_own_layer(own, self.sizes, partial(_read_inner_graph, self.sizes))
            return _as_declared(operation, Node(layer, inputs, operation.encoding, build.origin).outputs)
        try:
            if entry.kind not in READERS:
                raise UnsupportedError("the file only keeps the place of an operator that Arm NN could not read")
            results = READERS[entry.kind](operation)
        except UnsupportedError as error:
            placeholder = StandIn(entry.kind, tuple(declared.info for declared in entry.outputs), str(error))
            return build.add_many(placeholder, *inputs)
        return _as_declared(operation, [results] if isinstance(results, Tensor) else results)


def _as_declared(op: Operation, results: Sequence[Tensor]) -> list[Tensor]:
    if len(results) != len(op.outputs):
        raise FormatError(f"it gives {len(results)} outputs, but has {len(op.outputs)} slots for them")
    return [_conformed(op.build, result, declared) for result, declared in zip(results, op.outputs, strict=True)]


def _conformed(build: Builder, result: Tensor, declared: Declared) -> Tensor:
    """Arm NN is loose about axes of size 1, and lets most layers requantize."""
    wanted = declared.info if declared.is_complete else declared.with_shape(result.shape)
    if result.info == wanted:
        return result
    is_convertible = result.info.encoding == wanted.encoding or (result.info.is_real and wanted.is_real)
    if not is_convertible or [n for n in result.shape if n != 1] != [n for n in wanted.shape if n != 1]:
        raise FormatError(f"it gives {result.info}, but the file says {wanted}")
    return build.convert(build.reshape(result, wanted.shape), wanted.encoding)
