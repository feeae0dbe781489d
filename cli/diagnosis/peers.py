"""Runs a model on LiteRT or ONNX Runtime, to compare with. Nothing else in the product imports them."""

import warnings
from collections.abc import Callable
from typing import Any

from ... import Error
from ...data.values import Array, Arrays
from ..common.model import CompiledModel

Outputs = dict[str, Array]


def peer_outputs(model: CompiledModel, inputs: Arrays) -> tuple[str, list[Outputs]]:
    """The peer's name, and its outputs with each of its sets of kernels."""
    name, package, run = _peer_for(model)
    if fed := list(model.recipe.loading.carry.values()):
        raise Error(f"-A compares one run without --carry, so give the state as an input, as in {fed[0]}=0")
    try:
        with warnings.catch_warnings(action="ignore"):
            return name, run(model, inputs)
    except ImportError as error:
        raise Error(f"-A needs {name}; install it with: pip install {package}") from error
    # Neither has a base class for its refusals.
    except Exception as error:
        raise Error(f"{model.recipe.path}: {name} cannot run it: {error}; -B CpuRef compares without it") from error


def _peer_for(model: CompiledModel) -> tuple[str, str, Callable[[CompiledModel, Arrays], list[Outputs]]]:
    with model.recipe.path.open("rb") as file:
        start = file.read(8)
    if start[4:] == b"TFL3":
        return "LiteRT", "ai-edge-litert", _litert
    if start[:1] == b"\x08" and model.recipe.path.suffix != ".armnn":
        return "ONNX Runtime", "onnxruntime", _onnx_runtime
    raise Error(f"{model.recipe.path}: -A needs a TfLite or binary ONNX model; -B CpuRef compares any")


def _litert(model: CompiledModel, inputs: Arrays) -> list[Outputs]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    loading, results = model.recipe.loading, []
    for kernels in (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN_REF):
        interpreter = Interpreter(
            str(model.recipe.path),
            experimental_op_resolver_type=kernels,
            experimental_preserve_all_tensors=bool(loading.outputs),
        )
        if loading.subgraph:
            outputs = interpreter.get_signature_runner(str(loading.subgraph))(**inputs)
            results.append({name: outputs[name] for name in model.network.outputs})
        else:
            results.append(_invoke(interpreter, model, inputs))
    return results


def _invoke(interpreter: Any, model: CompiledModel, inputs: Arrays) -> Outputs:
    """The model's own ends go by position, since their names may be missing, and the tensors of a cut by name."""
    ends = list(zip(interpreter.get_input_details(), inputs.values(), strict=True))
    for details, array in ends:
        if tuple(details["shape"]) != array.shape:
            interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in ends:
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    if model.recipe.loading.outputs:
        indices = {details["name"]: details["index"] for details in interpreter.get_tensor_details()}
    else:
        indices = dict(zip(model.network.outputs, (d["index"] for d in interpreter.get_output_details()), strict=True))
    return {name: interpreter.get_tensor(indices[name]) for name in model.network.outputs}


def _onnx_runtime(model: CompiledModel, inputs: Arrays) -> list[Outputs]:
    import onnx
    import onnxruntime

    names, source = list(model.network.outputs), str(model.recipe.path)
    content = None
    if model.recipe.loading.outputs:
        proto = onnx.load(source, format="protobuf")
        own = {output.name for output in proto.graph.output}
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in own)
        content = proto.SerializeToString()
    results, levels = [], onnxruntime.GraphOptimizationLevel
    for level in (levels.ORT_ENABLE_ALL, levels.ORT_DISABLE_ALL):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.log_severity_level = level, 4  # Its failures come as exceptions too.
        engine = onnxruntime.InferenceSession(content or source, options, providers=["CPUExecutionProvider"])
        results.append(dict(zip(names, engine.run(names, dict(inputs)), strict=True)))
    return results
