"""TosaRef in the runtime: the types at its border, its plan, fallback, and faults of the reference model."""

import subprocess
import sys

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.backends.reference import interpret
from armnn.core.backends.tosa.backend import TosaRef
from armnn.core.backends.tosa.program import Program, Value, apply
from armnn.core.backends.tosa.reference_model import ReferenceModel
from armnn.core.graph import Graph, State
from armnn.core.layers import BinaryOperation, UnaryOperation
from support.graphs import (
    assert_same,
    build,
    constant,
    graph_of,
    kinds,
    quantized,
    random_inputs,
    recurrence,
    run,
    variable,
)
from support.random_graphs import random_graph
from support.tosa_checks import REALS, assert_matches, needs_tosa, operations

pytestmark = needs_tosa

BORDER_TYPES = {
    "Float16": np.float16,
    "Float32": np.float32,
    "QAsymmU8": quantized(np.uint8, 0.1, 3),
    "QAsymmS8": quantized(np.int8, 0.1, -3),
    "QSymmS8": quantized(np.int8, 0.1),
    "QSymmS16": quantized(np.int16, 0.1),
    "Signed32": np.int32,
    "Boolean": np.bool_,
    "Signed64": np.int64,
}


def addition(kind, shape=(4,)):
    x, y = variable(shape, kind), variable(shape, kind)
    return graph_of([x, y], build.binary(BinaryOperation.ADD, x, y))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int64])
def test_addition_is_one_operator(dtype):
    graph = addition(dtype)
    (total,) = run(graph, [np.array([1, 2, 3, 4], dtype), np.array([5, 7, 6, 8], dtype)], "TosaRef")
    assert (total.dtype, total.tolist()) == (dtype, [6, 9, 9, 12])
    assert [operation.operator for operation in operations(graph.results)] == ["ADD"]


def test_an_8_bit_addition_goes_through_int32():
    lowered = [(operation.operator, operation.type) for operation in operations(addition(REALS["int8"](1)).results)]
    assert lowered == [("RESCALE", "int32"), ("RESCALE", "int32"), ("ADD", "int32"), ("RESCALE", "int8")]


@pytest.mark.parametrize("kind", BORDER_TYPES.values(), ids=BORDER_TYPES)
def test_every_bit_passes_in_and_out(kind, rng):
    x = variable([64, 8], kind)
    bits = rng.integers(0, 2 if kind is np.bool_ else 256, x.info.nbytes, np.uint8)
    values = np.nan_to_num(bits.view(x.info.dtype).reshape(x.shape))
    (result,) = run(graph_of(x, build.transpose(x, [1, 0])), [values], "TosaRef")
    assert (result.dtype, result.tobytes()) == (values.dtype, values.T.tobytes())


def test_a_partition_becomes_one_layer_that_cpuref_can_evaluate(rng):
    graph = random_graph(3, only=["convolution", "activation", "arithmetic"])
    plan, inputs = TosaRef().rewrite(graph), random_inputs(graph, rng)
    assert kinds(plan) == ["PreCompiled"]
    for actual, expected in zip(interpret(plan, list(inputs.values())), run(graph, inputs, "CpuRef"), strict=True):
        assert_same(actual, expected)
    (profile,) = armnn.compile(graph, ["TosaRef"]).profile(inputs)
    ((timing,), report) = profile.timings, armnn.check(graph, ["TosaRef"])
    assert (timing.kernel, timing.layers) == ("PreCompiled", tuple(layer.name for layer in report.layers))
    assert timing.multiplies == sum(layer.multiplies for layer in report.layers) > 0


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_comparison_judges_each_layer_alone(dtype, rng):
    graph = random_graph(1, dtype, only=["convolution", "pooling", "softmax"])
    comparison = armnn.compare(graph, random_inputs(graph, rng), ["TosaRef"])
    kinds_placed = [layer.type for layer in armnn.check(graph, ["TosaRef"]).layers]
    assert [layer.type for layer in comparison.layers] == kinds_placed
    assert comparison.first_bad is None


def test_the_next_backend_takes_a_layer_in_the_middle(rng):
    x = variable([3, 5])
    y = build.unary(UnaryOperation.ATAN, build.unary(UnaryOperation.EXP, x))
    graph = graph_of(x, build.add(layers.Softmax(1), build.binary(BinaryOperation.MUL, x, y)))
    network, inputs = armnn.compile(graph, ["TosaRef", "CpuRef"]), random_inputs(graph, rng)
    assert_same(network.run(inputs)["0"], run(graph, inputs, "CpuRef")[0])
    assert [layer.backend for layer in network.report.layers] == ["TosaRef", "CpuRef", "TosaRef", "TosaRef"]


def test_state_carries_over():
    x, total = variable([2]), variable([2])
    update = build.binary(BinaryOperation.ADD, x, total)
    network = armnn.compile(Graph({"x": x}, {"y": update}, [State(total, np.zeros(2, "f4"), update)]), ["TosaRef"])
    assert [network.run({"x": np.ones(2, "f4")})["y"][0] for _ in range(3)] == [1, 2, 3]


def test_a_partition_without_inputs():
    backend, graph = TosaRef(), graph_of([], build.add(layers.Tile((2,)), constant([1, 2])))
    assert backend.compile(backend.rewrite(graph))([])[0].tolist() == [1, 2, 1, 2]


def test_a_long_chain(rng):
    x = variable([2])
    for _ in range(1500):
        x = build.unary(UnaryOperation.SIN, x)
    assert_matches(x, rng)


@pytest.mark.parametrize("index", [3, -4, 2**32])
@pytest.mark.parametrize("layer", [layers.Gather(1), layers.GatherElements(1), layers.GatherNd(1)], ids=repr)
def test_an_index_out_of_range_is_one_line(layer, index, capfd):
    x, indices = variable([2, 3]), variable([2, 1], np.int64)
    graph = graph_of([x, indices], build.add(layer, x, indices))
    with pytest.raises(
        armnn.Error, match=r"^TOSA does not define the result for these inputs \(.*index.*\); try CpuRef$"
    ):
        run(graph, [np.zeros((2, 3), np.float32), np.array([[index], [0]])], "TosaRef")
    assert capfd.readouterr() == ("", "")


def test_an_overflow_is_one_line(capfd):
    with pytest.raises(armnn.Error, match=r"^TOSA does not define .*overflow.*$"):
        run(addition(np.int32, [1000]), [np.full(1000, 2**31 - 1, np.int32)] * 2, "TosaRef")
    assert capfd.readouterr() == ("", "")


def test_an_invalid_program_is_one_line(capfd):
    """The rules never let one through; this is in case a later reference model is stricter."""
    x = Value((4,), "int8")
    with pytest.raises(
        armnn.Error, match=r"^the TOSA reference model failed \(.*Unsupported operation type.*\); try another backend$"
    ):
        ReferenceModel(Program([x], [apply("ADD", x, x)]), threads=1).run([np.zeros(4, np.int8)])
    assert capfd.readouterr() == ("", "")


def test_the_package_is_imported_only_for_this_backend():
    script = (
        "import armnn, sys; from armnn.core.backends.tosa.backend import TosaRef; print('tosa_tools' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_scan_is_unrolled_unless_it_is_too_long(rng):
    graph = recurrence(rng, 5)
    inputs = random_inputs(graph, rng)
    for actual, expected in zip(run(graph, inputs, "TosaRef"), run(graph, inputs, "CpuRef"), strict=True):
        assert_same(actual, expected)
    with pytest.raises(armnn.Error, match="5000 steps need a loop"):
        armnn.compile(recurrence(rng, 5000), ["TosaRef"])
