"""Walks a graph, subgraph or function, and has each of its operators translated."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import onnx

from ...core.errors import Error, FormatError, UnsupportedError, within
from ...core.graph import Origin, Tensor
from ...core.layers import Builder
from .functions import DEFINED_BY_ONNX, standard_function
from .gaps import LOST, Gaps, why_unknown
from .operator import HANDLERS, Operator, Value, as_value, qualified
from .ordering import names_read, needed_nodes
from .tensors import check_generated, read_array

MAX_NESTING = 32
MAX_NESTED_OPERATORS = 200_000
"""Over all subgraphs, function calls and recurrent steps, which can multiply beyond any bound in a small file."""


@dataclass
class Model:
    """What all the scopes of one file share."""

    proto: onnx.ModelProto
    path: Path
    nested_operators: int = 0

    def spend(self, operators: int) -> None:
        self.nested_operators += operators
        if self.nested_operators > MAX_NESTED_OPERATORS:
            raise FormatError(f"subgraphs, functions and recurrences expand to over {MAX_NESTED_OPERATORS} operators")

    @cached_property
    def functions(self) -> dict[tuple[str, str], onnx.FunctionProto]:
        return {(qualified(f.domain, f.name), f.overload): f for f in self.proto.functions}

    @cached_property
    def declared(self) -> dict[str, onnx.ValueInfoProto]:
        return {info.name: info for info in (*self.proto.graph.value_info, *self.proto.graph.output)}


@dataclass(frozen=True)
class Scope:
    """The names, opsets and function attributes that a node can refer to."""

    model: Model
    opsets: Mapping[str, int]
    values: ChainMap[str, Value | None] = field(default_factory=ChainMap)
    attributes: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)
    gaps: Gaps = field(default_factory=Gaps)
    depth: int = 0
    origin: Origin | None = None
    """Set within the standard's own functions, whose insides mean nothing to the user."""

    @classmethod
    def of(cls, model: Model, imports: Iterable[onnx.OperatorSetIdProto]) -> Scope:
        return cls(model, _opsets(imports))

    def opset(self, domain: str) -> int:
        if (version := self.opsets.get(qualified(domain, ""))) is None:
            raise FormatError(f"the model imports no opset for the domain {domain or 'ai.onnx'!r}")
        if not 0 <= version < 2**31:
            raise FormatError(f"the model is damaged: it imports opset {version}")
        return version

    def translate(self, graph: onnx.GraphProto, inputs: Mapping[str, Value], outputs: Sequence[str]) -> list[Value]:
        """The values of a graph's outputs. Only the weights that they need are read."""
        nodes = needed_nodes(graph.node, outputs)
        needed = {*outputs, *(name for node in nodes for name in names_read(node))} - inputs.keys()
        weights = [*((t.name, t) for t in graph.initializer), *((t.values.name, t) for t in graph.sparse_initializer)]
        self.values.update({name: as_value(read_array(t, self.model.path)) for name, t in weights if name in needed})
        self.values.update(inputs)
        return self._walk(nodes, outputs)

    def inline(self, graph: onnx.GraphProto, arguments: Sequence[Value]) -> list[Value]:
        """The outputs of a subgraph, which sees the names of this scope."""
        if len(arguments) != len(graph.input):
            raise FormatError(f"its subgraph takes {len(graph.input)} inputs, but is given {len(arguments)}")
        inputs = {info.name: value for info, value in zip(graph.input, arguments, strict=True)}
        inner = replace(self._nested(len(graph.node)), values=self.values.new_child())
        return inner.translate(graph, inputs, [info.name for info in graph.output])

    def _call(self, function: onnx.FunctionProto, op: Operator, origin: Origin | None) -> list[Value]:
        """The outputs of a function, which sees only its arguments."""
        given = dict(zip(function.input, op.values, strict=False))
        inner = replace(
            self._nested(len(function.node)),
            opsets={**self.opsets, **_opsets(function.opset_import)},
            values=ChainMap({name: given.get(name) for name in function.input}),
            attributes={**{str(default.name): default for default in function.attribute_proto}, **op.attributes},
            origin=origin,
        )
        outputs = [name if op.wants(index) else "" for index, name in enumerate(function.output)]
        found = iter(inner._walk(needed_nodes(function.node, outputs), list(filter(None, outputs))))
        return [next(found) if name else LOST for name in outputs]

    def _nested(self, operators: int) -> Scope:
        self.model.spend(operators + 1)
        if self.depth >= MAX_NESTING:
            raise FormatError(f"subgraphs and functions are nested more than {MAX_NESTING} deep")
        return replace(self, depth=self.depth + 1)

    def _walk(self, nodes: Iterable[onnx.NodeProto], outputs: Sequence[str]) -> list[Value]:
        for node in nodes:
            kind = qualified(node.domain, node.op_type)
            origin = self.origin or Origin(str(node.name or next(filter(None, node.output))), (kind,))
            with within("" if self.origin else f"{kind if kind.isprintable() else repr(kind)} {origin.name!r}"):
                results = self._results(self._operator(node), kind, origin)
            self.values.update((name, value) for name, value in zip(node.output, results, strict=False) if name)
        values = [self._find(name) for name in outputs]
        if None in values:
            raise FormatError(f"the output {outputs[values.index(None)]!r} is an input that was left out")
        return [value for value in values if value]

    def _find(self, name: str) -> Value | None:
        """None for an optional input that a function's caller left out."""
        if name not in self.values:
            raise FormatError(f"the tensor {name!r} is neither an input, a weight nor computed")
        return self.values[name]

    def _operator(self, node: onnx.NodeProto) -> Operator:
        # Protobuf gives a string that is not UTF-8 as bytes.
        attributes = {
            str(attribute.name): self.attributes[attribute.ref_attr_name] if attribute.ref_attr_name else attribute
            for attribute in node.attribute
            if not attribute.ref_attr_name or attribute.ref_attr_name in self.attributes
        }
        return Operator(node, [self._find(name) if name else None for name in node.input], attributes, self)

    def _results(self, op: Operator, kind: str, origin: Origin) -> Sequence[Value]:
        gaps, function = self.gaps, self.model.functions.get((kind, op.node.overload))
        if function is None and kind not in HANDLERS and kind not in DEFINED_BY_ONNX:
            return gaps.stand_in(op, why_unknown(kind), origin)
        if function is None and gaps and any(self.values.get(name) is LOST for name in names_read(op.node)):
            return gaps.skip(op)
        try:
            if function is not None:
                results: Sequence[Value] = self._call(function, op, self.origin)
            elif kind in HANDLERS:
                results = _handled(op, kind, origin)
            else:
                results = self._call(standard_function(op), op, origin)
            if any(op.wants(index) for index in range(len(results), len(op.node.output))):
                raise UnsupportedError(f"only the first {len(results)} of its outputs are supported")
        except UnsupportedError as error:
            if self.origin:
                raise
            return gaps.stand_in(op, str(error), origin)
        except Error:
            # After a StandIn the shapes are guesses, and the operator may be sound.
            if not gaps:
                raise
            return gaps.skip(op)
        return results


def _handled(op: Operator, kind: str, origin: Origin) -> Sequence[Value]:
    try:
        results = HANDLERS[kind](op, Builder(origin))
    except (ValueError, LookupError, ArithmeticError) as error:
        shapes = [list(value.shape) for value in op.values if isinstance(value, Tensor)]
        raise FormatError(f"its attributes do not fit one another or inputs of {shapes} ({error})") from error
    op.check_all_read()
    results = results if isinstance(results, Sequence) else [results]
    stored = sum(value.info.size for value in op.values if isinstance(value, Tensor))
    for result in results:
        if isinstance(result, Tensor) and result.is_static and result.value is None and result.info.size > 8 * stored:
            check_generated(*result.shape)
    return results


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {qualified(opset.domain, ""): opset.version for opset in imports}
