"""LiteRT's interpreters, with and without the delegate. ARMNN_TEST_LITERT names another package than ai_edge_litert."""

import os
from importlib import import_module

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.tflite_models import Subgraph, assert_runs_agree, packed, tensor

litert = import_module(os.environ.get("ARMNN_TEST_LITERT", "ai_edge_litert") + ".interpreter")

ADD = schema.AddOptionsT()


def interpreter_with(model, *delegates, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES", **arguments):
    return litert.Interpreter(
        model_content=packed(model),
        experimental_delegates=list(delegates),
        experimental_op_resolver_type=litert.OpResolverType[kernels],
        **arguments,
    )


def invoked(interpreter, *arrays):
    """The outputs, with the inputs resized to fit."""
    inputs = list(zip(interpreter.get_input_details(), arrays, strict=True))
    for detail, array in inputs:
        interpreter.resize_tensor_input(detail["index"], np.array(array.shape, np.int32))
    interpreter.allocate_tensors()
    for detail, array in inputs:
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def agreed_report(model, runs, backends="CpuAcc", steps=0, tolerance=1e-5, **arguments):
    """The delegate's report, once it has given the outputs of LiteRT alone for each list of inputs in turn."""
    delegate = armnn.load_delegate(options={"backends": backends})
    ours, theirs = interpreter_with(model, delegate, **arguments), interpreter_with(model)
    actual, expected = ([invoked(interpreter, *arrays) for arrays in runs] for interpreter in (ours, theirs))
    assert_runs_agree(actual, expected, steps, tolerance)
    return delegate.report(ours)


def left(report):
    return [operator.type for operator in report.left]


def chain(*kinds, shape=(2, 3)):
    """Operators of one input, one after another."""
    graph = Subgraph([x := tensor(shape)])
    for kind in kinds:
        x = graph.add(kind, x, into=tensor(shape))
    return graph
