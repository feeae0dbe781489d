"""What the onnx package knows of an operator: its definition in terms of others, and its outputs."""

from contextlib import suppress
from typing import Any

import onnx
from onnx import defs, shape_inference

from ...core.errors import Error, FormatError, UnsupportedError
from ...core.graph import Tensor
from ...core.tensor import TensorInfo
from .gaps import LOST
from .operator import Operator
from .scope import qualified
from .tensors import declared_shape, declared_type, type_proto

DEFINED_BY_ONNX = frozenset(
    schema.name
    for schema in defs.get_all_schemas()
    if (schema.has_function or schema.has_context_dependent_function)  # type: ignore[attr-defined]
    and not schema.domain
)

ONNX_ERRORS = (onnx.checker.ValidationError, shape_inference.InferenceError, defs.SchemaError, RuntimeError, ValueError)


def standard_function(op: Operator) -> onnx.FunctionProto:
    """The standard's own definition of this operator, for these attributes and types."""
    try:
        schema = defs.get_schema(op.kind, op.opset)
    except defs.SchemaError as error:
        raise UnsupportedError(f"it is not part of opset {op.opset}") from error
    # Inference also vets the node: the code that writes the bodies trusts it.
    try:
        inferred_types(op)
        body = _body(schema, op)
    except ONNX_ERRORS as error:
        raise FormatError(" ".join(str(error).split())) from error
    if not body:
        raise UnsupportedError(f"onnx {onnx.__version__} has no definition of this form of it")
    function: onnx.FunctionProto = onnx.FunctionProto.FromString(body)
    function.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.name)
    return function


def inferred_types(op: Operator) -> dict[str, onnx.TypeProto]:
    """What onnx makes of a standard operator's outputs, by name."""
    named = [(name, value) for name, value in zip(op.node.input, op.values, strict=True) if isinstance(value, Tensor)]
    types = {name: type_proto(tensor.info) for name, tensor in named}
    if missing := set(filter(None, op.node.input)) - set(types):
        raise UnsupportedError(f"its inputs {list(missing)} are not tensors of a supported type")
    opsets = [onnx.helper.make_opsetid("", op.opset)]
    return shape_inference.infer_node_outputs(defs.get_schema(op.kind, op.opset), _node(op), types, None, None, opsets)


def _body(schema: Any, op: Operator) -> bytes:
    """Bodies are written against several opsets. Any will do, since each names the opset that it uses."""
    if versions := schema.context_dependent_function_opset_versions:
        types = [type_proto(value.info) if isinstance(value, Tensor) else onnx.TypeProto() for value in op.values]
        arguments = _node(op).SerializeToString(), [proto.SerializeToString() for proto in types]
        return bytes(schema.get_context_dependent_function_with_opset_version(max(versions), *arguments))
    versions = schema.function_opset_versions
    return bytes(schema.get_function_with_opset_version(max(versions))) if versions else b""


def _node(op: Operator) -> onnx.NodeProto:
    """The node with the attributes that it has in this call of its function."""
    node = onnx.NodeProto(op_type=op.kind, input=op.node.input, output=op.node.output)
    for name, attribute in op.attributes.items():
        copy = node.attribute.add()
        copy.CopyFrom(attribute)
        copy.name = name
    return node


def likely_outputs(op: Operator) -> list[TensorInfo | None]:
    """By onnx's inference, or else as the file declares them."""
    types: dict[str, onnx.TypeProto] = {}
    if LOST not in op.values and qualified(op.node.domain, op.kind) == op.kind:
        with suppress(Error, *ONNX_ERRORS):
            types = inferred_types(op)
    inferred = [onnx.ValueInfoProto(type=types[name]) if name in types else None for name in op.node.output]
    return [
        _info(proto or op.scope.model.declared.get(name)) for proto, name in zip(inferred, op.node.output, strict=True)
    ]


def _info(proto: onnx.ValueInfoProto | None) -> TensorInfo | None:
    with suppress(Error):
        if proto is not None and (shape := declared_shape(proto)) is not None:
            sizes = tuple(size for size in shape if isinstance(size, int))
            return TensorInfo(sizes, declared_type(proto)) if sizes == shape else None
    return None
