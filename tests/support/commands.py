"""Runs the commands in this process, on small models made for them."""

import json
from pathlib import Path

import numpy as np
import onnx
from click.testing import CliRunner
from onnx import helper, numpy_helper

import armnn
from armnn.cli import check, convert, run
from armnn.core.backends.reference.backend import CpuRef
from armnn.core.backends.rules import Rules
from armnn.core.graph import State
from armnn.core.layers import Activation, BinaryOperation, FullyConnected

from .graphs import build, constant, variable


class Command:
    def __init__(self, main, *always):
        self.main, self.always = main, always

    def __call__(self, *arguments, status=0):
        """The result, with `stdout` and `stderr`. Only the test's own -c overrides CpuRef."""
        words = [*map(str, arguments), *(() if "-c" in arguments else self.always)]
        result = CliRunner().invoke(self.main, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def refusal(self, *arguments, status=1):
        """The one line that is all it says."""
        result = self(*arguments, status=status)
        (line,) = result.stderr.splitlines()
        assert not result.stdout
        return line


armnn_run = Command(run.main, "-c", "CpuRef")
armnn_check = Command(check.main, "-c", "CpuRef")
armnn_convert = Command(convert.main)


def onnx_file(nodes, inputs, outputs=("y",), constants=None, path="model.onnx", dtype=np.float32):
    """`inputs` maps names to shapes, in which a text is an open size."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("acme", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def echo(shape, dtype=np.float32):
    """A model whose output y is its input x."""
    return onnx_file([helper.make_node("Identity", ["x"], ["y"])], {"x": shape}, dtype=dtype)


def encoded_echo(shape, encoding):
    """The same for an input that ONNX cannot describe."""
    x = variable(shape, encoding)
    armnn.save(armnn.Graph({"x": x}, {"y": x}), "model.armnn")
    return "model.armnn"


def perceptron(widths, path="model.onnx"):
    """MatMul and Tanh for each step from one width to the next."""
    rng, nodes, constants = np.random.default_rng(0), [], {}
    names = ["x", *(f"hidden{index}" for index in range(1, len(widths) - 1)), "y"]
    for index in range(len(widths) - 1):
        constants[f"w{index}"] = rng.normal(size=widths[index : index + 2]).astype(np.float32)
        nodes.append(helper.make_node("MatMul", [names[index], f"w{index}"], [f"sum{index}"], f"dense{index}"))
        nodes.append(helper.make_node("Tanh", [f"sum{index}"], [names[index + 1]], f"tanh{index}"))
    return onnx_file(nodes, {"x": ["batch", widths[0]]}, constants=constants, path=path)


def accumulator():
    """A model whose y is 1 plus every x so far."""
    x, total = variable([1]), variable([1])
    update = build.binary(BinaryOperation.ADD, x, total)
    armnn.save(armnn.Graph({"x": x}, {"y": update}, [State(total, np.float32([1]), update)]), "model.armnn")
    return "model.armnn"


def with_unknown_operators():
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["a"], "first", domain="acme"),
        helper.make_node("Relu", ["a"], ["b"], "between"),
        helper.make_node("Twiddle", ["b"], ["y"], "last", domain="acme"),
    ]
    return onnx_file(nodes, {"x": [1, 4]})


def array_file(array, path="x.npy"):
    np.save(path, array)
    return path


def file_of(content, path="file.txt"):
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def files():
    return sorted(path.name for path in Path().iterdir())


def outputs_of(*arguments):
    armnn_run(*arguments, "--save-outputs", "out.npz")
    with np.load("out.npz") as saved:
        return dict(saved)


class Picky(CpuRef):
    """Takes only narrow fully connected layers of an even width, and activations."""

    name = "Picky"
    rules = Rules({FullyConnected, Activation})

    @rules.require("the width is at most 8", of=(FullyConnected,))
    def is_narrow(layer, node):
        return f"the width is {node.output.shape[-1]}" if node.output.shape[-1] > 8 else None

    @rules.require("the width is even", of=(FullyConnected,))
    def is_even(layer, node):
        return f"the width is {node.output.shape[-1]}" if node.output.shape[-1] % 2 else None


class Distant(Picky):
    """Has a memory of its own, as a GPU has."""

    name = "Distant"
    has_own_memory = True

    def describe(self):
        return self.options.device


class Faulty(CpuRef):
    """Gets the activation named tanh1 wrong by a hundredth."""

    name = "Faulty"

    def compile(self, partition):
        copies = {}
        for node in partition.nodes:
            outputs = node.with_inputs(copies.get(tensor, tensor) for tensor in node.inputs).outputs
            if node.name == "tanh1":
                outputs = [build.binary(BinaryOperation.MUL, outputs[0], constant(1.01))]
            copies.update(zip(node.outputs, outputs, strict=True))
        results = [copies.get(tensor, tensor) for tensor in partition.results]
        return super().compile(partition.with_ends(partition.arguments, results))


class Absent(CpuRef):
    name = "Absent"

    def why_unavailable(self):
        return "its driver is missing; install absent-driver"
