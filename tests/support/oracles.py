"""One operator on arrays, as ONNX Runtime or LiteRT computes it, and one layer on the same arrays."""

import flatbuffers
import numpy as np
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import helper

from armnn.core.graph import Node, Tensor
from support.graphs import graph_of, run, variable


def run_layer(layer, *operands, into=None):
    """The outputs on CpuRef. An operand is an array, an (array, encoding) pair, or a constant tensor."""
    pairs = [operand if isinstance(operand, tuple | Tensor) else (operand, operand.dtype) for operand in operands]
    tensors = [pair if isinstance(pair, Tensor) else variable(pair[0].shape, pair[1]) for pair in pairs]
    graph = graph_of([tensor for tensor in tensors if tensor.value is None], Node(layer, tensors, into).outputs)
    outputs = run(graph, [pair[0] for pair in pairs if isinstance(pair, tuple)], "CpuRef")
    return outputs if len(outputs) > 1 else outputs[0]


def run_onnx(operator, *arrays, outputs=1, opset=21, **attributes):
    """None leaves an input out."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(arrays)]
    feeds = {name: np.array(array, order="C") for name, array in zip(names, arrays, strict=True) if name}
    inputs = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()
    ]
    ends = [helper.make_empty_tensor_value_info(f"y{index}") for index in range(outputs)]
    node = helper.make_node(operator, names, [end.name for end in ends], **attributes)
    graph = helper.make_graph([node], operator, inputs, ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    return results if outputs > 1 else results[0]


def channels_first(x):
    return np.moveaxis(x, -1, 1)


def channels_last(x):
    return np.moveaxis(x, 1, -1)


def run_litert(operator, tensors, arrays, outputs, options=None, states=(), intermediates=()):
    """`tensors` are the operator's inputs, or None. Those that are not constants or `states` read `arrays`.

    `outputs` and `intermediates` are tensors too. `options` are a schema object, or a custom operator's bytes.
    """
    present = [tensor for tensor in (*tensors, *outputs, *intermediates) if tensor]
    model, graph, node = schema.ModelT(version=3), schema.SubGraphT(), schema.OperatorT()
    model.buffers = [schema.BufferT(), *(_buffer(t.value) for t in present)]
    graph.tensors = [_tensor(tensor.info, index + 1, tensor in states) for index, tensor in enumerate(present)]
    node.inputs, node.outputs, node.intermediates = (
        [present.index(tensor) if tensor else -1 for tensor in group] for group in (tensors, outputs, intermediates)
    )
    graph.inputs = [present.index(t) for t in tensors if t and t.value is None and t not in states]
    graph.outputs, graph.operators = node.outputs, [node]
    code = getattr(schema.BuiltinOperator, operator, schema.BuiltinOperator.CUSTOM)
    model.operatorCodes = [schema.OperatorCodeT(min(code, 127), operator, builtinCode=code)]
    if isinstance(options, bytes):
        node.customOptions = list(options)
    elif options:
        node.builtinOptions = options
        node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    model.subgraphs, builder = [graph], flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=bytes(builder.Output()), experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    for index, array in zip(graph.inputs, arrays, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    results = [interpreter.get_tensor(index) for index in graph.outputs]
    return results if len(results) > 1 else results[0]


def _buffer(value):
    return schema.BufferT(None if value is None else list(value.tobytes()))


def _tensor(info, buffer, is_state):
    tensor = schema.TensorT(list(info.shape), getattr(schema.TensorType, info.dtype.name.upper()), buffer, str(buffer))
    tensor.isVariable = is_state
    if quantization := info.quantization:
        tensor.quantization = schema.QuantizationParametersT(
            scale=quantization.scales, zeroPoint=quantization.zero_points, quantizedDimension=quantization.axis or 0
        )
    return tensor
