"""Writes TfLite files, and runs them on LiteRT."""

import io
import zipfile
from dataclasses import dataclass, field
from itertools import chain

import flatbuffers
import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import armnn
from armnn.core.tensor import FLOATS, Encoding
from support.graphs import assert_same, is_mostly_saturated


def tensor(shape=(), encoding=np.float32, name=None, **fields):
    """`encoding` may be a plain type. `fields` are the schema's, and overrule the rest."""
    encoding = encoding if isinstance(encoding, Encoding) else Encoding(np.dtype(encoding))
    stored = schema.TensorT(list(shape), getattr(schema.TensorType, encoding.dtype.name.upper()), name=name)
    if quantization := encoding.quantization:
        stored.quantization = schema.QuantizationParametersT(
            scale=quantization.scales, zeroPoint=quantization.zero_points, quantizedDimension=quantization.axis or 0
        )
    vars(stored).update({"encoding": encoding, "data": None} | fields)
    return stored


def constant(value, encoding=None, **fields):
    """Python's own numbers become int32 and float32."""
    if not isinstance(value, np.ndarray | np.generic):
        value = np.array(value)
        value = value.astype(
            encoding.dtype if encoding else {"i": np.int32, "f": np.float32, "b": bool}[value.dtype.kind]
        )
    return tensor(**{"shape": value.shape, "encoding": encoding or value.dtype, "data": value.tobytes()} | fields)


@dataclass
class Subgraph:
    """Its outputs are those of the last operator that has any, until `giving` names others."""

    inputs: list = field(default_factory=list)
    outputs: list = field(default_factory=list)
    operators: list = field(default_factory=list)

    def add(self, kind, *inputs, options=None, into=None, intermediates=()):
        """An input may be None, or the value of a constant. `into` is the output tensor, or a list of them.

        An output has no shape unless it is given one: LiteRT and the parser each work that out.
        """
        inputs = [x if x is None or isinstance(x, schema.TensorT) else constant(x) for x in inputs]
        into = tensor((), inputs[0].encoding) if into is None else into
        outputs = into if isinstance(into, list) else [into]
        self.operators.append((kind, inputs, outputs, list(intermediates), options))
        self.outputs = outputs or self.outputs
        return into

    def giving(self, *outputs):
        self.outputs = list(outputs)
        return self


def applying(kind, shape=(2, 3), *operands, **details):
    """A subgraph of one operator, on a float input named x and on constants, with an output named y."""
    graph = Subgraph([x := tensor(shape, name="x")])
    graph.add(kind, x, *operands, **{"into": tensor(name="y")} | details)
    return graph


def model_of(*subgraphs):
    """The schema's object for these subgraphs, which a test may change before it is packed."""
    model = schema.ModelT(version=3, operatorCodes=[], buffers=[schema.BufferT()])
    model.subgraphs = [_stored(subgraph, model) for subgraph in subgraphs]
    return model


def _stored(subgraph, model):
    used = [x for _, *groups, _ in subgraph.operators for group in groups for x in group if x]
    places = {x: place for place, x in enumerate(dict.fromkeys([*subgraph.inputs, *used, *subgraph.outputs]))}
    for x, place in places.items():
        x.name = f"t{place}" if x.name is None else x.name
        if x.data is not None:
            x.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(np.frombuffer(x.data, np.uint8)))

    def indices(group):
        return [places.get(x, -1) for x in group]

    operators = []
    for kind, inputs, outputs, intermediates, options in subgraph.operators:
        operator = schema.OperatorT(len(model.operatorCodes), indices(inputs), indices(outputs))
        operator.intermediates = indices(intermediates)
        code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        custom = kind if code == schema.BuiltinOperator.CUSTOM else None
        version = 2 if kind == "BROADCAST_TO" else 1  # LiteRT has no first version of that one.
        model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), custom, version, code))
        _set_options(operator, options)
        operators.append(operator)
    return schema.SubGraphT(list(places), indices(subgraph.inputs), indices(subgraph.outputs), operators)


def _set_options(operator, options):
    name = type(options).__name__.removesuffix("T")
    if isinstance(options, bytes | bytearray):
        operator.customOptions = list(options)
    elif hasattr(schema.BuiltinOptions, name):
        operator.builtinOptions, operator.builtinOptionsType = options, getattr(schema.BuiltinOptions, name)
    elif options:
        operator.builtinOptions2, operator.builtinOptions2Type = options, getattr(schema.BuiltinOptions2, name)


def packed(model):
    """The bytes of a file, from a model or its only subgraph. Bytes stay as they are."""
    if isinstance(model, bytes):
        return model
    builder = flatbuffers.Builder()
    builder.Finish((model_of(model) if isinstance(model, Subgraph) else model).Pack(builder), b"TFL3")
    return bytes(builder.Output())


def with_signatures(**subgraphs):
    """A model with a signature for each subgraph, whose ends are named x0, x1, ... and y0, y1, ..."""
    model = model_of(*subgraphs.values())
    model.signatureDefs = []
    for number, (key, stored) in enumerate(zip(subgraphs, model.subgraphs, strict=True)):
        inputs, outputs = (
            [schema.TensorMapT(f"{letter}{place}", index) for place, index in enumerate(indices)]
            for letter, indices in (("x", stored.inputs), ("y", stored.outputs))
        )
        model.signatureDefs.append(schema.SignatureDefT(inputs, outputs, key, number))
    return model


def with_metadata(subgraph, labels=None, mean=None, std=None, sample_rate=None, label_type=2):
    """The bytes of a file that describes its first input and last output. `labels` is the text of their file."""
    builder = flatbuffers.Builder()
    rate = {3: {0: 4, 1: {0: sample_rate}}} if sample_rate else {}
    units = {4: [{0: 1, 1: {0: np.float32(mean).ravel(), 1: np.float32(std).ravel()}}]} if std is not None else {}
    files = {6: [{0: "readme.txt", 2: 1}, {0: "labels.txt", 2: label_type}]} if labels else {}
    outputs = [*[{}] * (len(subgraph.outputs) - 1), files]
    builder.Finish(_written(builder, {3: [{2: [rate | units], 3: outputs}]}), b"M001")
    model = model_of(subgraph)
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(schema.BufferT(np.frombuffer(builder.Output(), np.uint8)))
    file = io.BytesIO(packed(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("readme.txt", "Not labels.")
        archive.writestr("labels.txt", labels or "")
    return file.getvalue()


def _written(builder, value):
    """A table is a dict by slot. Numbers take four bytes, of which a narrower field reads the first."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_written(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {slot: _written(builder, item) for slot, item in value.items() if not isinstance(item, int)}
    builder.StartObject(max(value, default=0) + 1)
    for slot, item in value.items():
        prepend = builder.PrependUOffsetTRelativeSlot if slot in offsets else builder.PrependUint32Slot
        prepend(slot, offsets.get(slot, item), 0)
    return builder.EndObject()


def interpreter_of(content, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
    return Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType[kernels], num_threads=1)


def litert_runs(content, runs, **options):
    """LiteRT's outputs for each list of inputs in turn, with the model resized to fit the first."""
    interpreter = interpreter_of(content, **options)
    inputs = interpreter.get_input_details()
    for detail, array in zip(inputs, runs[0], strict=True):
        if list(detail["shape"]) != list(array.shape):
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    results = []
    for arrays in runs:
        for detail, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        results.append([_output(interpreter, detail) for detail in interpreter.get_output_details()])
    return results


def _output(interpreter, detail):
    """LiteRT cannot hand out a tensor without elements."""
    if 0 in detail["shape"]:
        return np.zeros(detail["shape"], detail["dtype"])
    return interpreter.get_tensor(detail["index"])


def network_runs(graph, runs, *backends):
    """As `litert_runs`, on these backends alone."""
    network = armnn.compile(graph, backends=backends, threads=1)
    return [list(network.run(dict(zip(graph.inputs, arrays, strict=True))).values()) for arrays in runs]


def assert_runs_agree(actual, expected, steps=0, tolerance=1e-5):
    """Integers may be `steps` apart, and floats by `tolerance` or by the precision of their type."""
    for ours, theirs in zip(chain(*actual), chain(*expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if theirs.dtype.kind == "c":
            ours, theirs = (np.stack([array.real, array.imag]) for array in (ours, theirs))
        if theirs.dtype in FLOATS:
            assert_same(ours, theirs, max(tolerance, 2 * float(ml_dtypes.finfo(theirs.dtype).eps)))
        elif steps:
            assert not is_mostly_saturated(theirs), "clamped outputs would hide a wrong result"
            np.testing.assert_allclose(ours.astype(int), theirs.astype(int), rtol=0, atol=steps)
        else:
            assert_same(ours, theirs)
