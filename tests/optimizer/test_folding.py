"""Constants, dead and duplicate layers, idle layers, clamps and control flow."""

import itertools

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.graph import Graph, Origin, State
from armnn.core.layers import Builder, PoolingAlgorithm, ReduceOperation, ResizeMethod
from armnn.core.tensor import BOOL, FLOAT32, FLOATS, INTEGERS, Encoding
from support.graphs import build, constant, graph_of, kinds, quantized, variable
from support.rewrites import (
    activation,
    add,
    clamp,
    div,
    graph_for,
    kinds_after,
    maximum,
    minimum,
    mul,
    optimized,
    power,
    sub,
    weights,
)

INT8 = quantized("i1", 0.05, 3)
EDGES = np.array([np.nan, np.inf, -np.inf, 0, -1, 1, 3, 7, 1e38, -1e38], FLOAT32)


def test_constants_are_folded():
    assert kinds_after(add(variable([3]), activation("TANH", mul(weights([3]), 2)))) == "Add"


def test_a_constant_that_would_grow_large_is_not_folded():
    wide = build.add(layers.Tile((1, 2**21)), weights([1, 1]))
    assert kinds(armnn.optimize(graph_for(wide))) == ["Tile"]


def test_a_constant_that_cannot_be_computed_is_left_for_the_run_to_refuse():
    outside = build.add(layers.Gather(0), weights([3]), constant([5], "i4"))
    assert kinds(armnn.optimize(graph_for(outside))) == ["Gather"]


def test_shared_weights_are_folded_once():
    x, shared = variable([1, 64]), weights([64, 64])
    for _ in range(3):
        x = activation("TANH", build.add(layers.BatchMatMul(), x, shared))
    assert len({node.inputs[1] for node in optimized(x).nodes if node.layer.kind == "FullyConnected"}) == 1


def test_empty_tensors_vanish():
    nothing = activation("TANH", variable([0, 3]))
    assert kinds_after(build.concat([variable([2, 3]), nothing, variable([1, 3])], 0)) == "Concat"
    assert kinds_after(build.concat([nothing, variable([2, 3])], 0), nothing) == ""


def test_duplicates_are_merged():
    x = variable([4])
    assert kinds_after(sub(*(activation("TANH", mul(x, constant([1, 2, 3, 4]))) for _ in range(2)))) == "Mul TanH Sub"


def test_near_duplicates_stay():
    x, y, q = variable([2]), variable([2]), variable([2], INT8)
    pairs = [
        (mul(x, 2), mul(x, 3)),
        (sub(x, y), sub(y, x)),
        (activation("ELU", x, 1), activation("ELU", x, 2)),
        (clamp(q, into=quantized("i1", 0.1)), clamp(q, into=quantized("i1", 0.2))),
    ]
    assert [len(optimized(*pair).nodes) for pair in pairs] == [2] * 4


def test_unknown_operators_are_neither_merged_nor_folded():
    x = weights([2])
    unknown = [build.add(layers.StandIn("Random", (x.info,)), x) for _ in range(2)]
    assert kinds(armnn.optimize(graph_for(*unknown))) == ["StandIn"] * 2


def test_names_states_and_the_source_survive():
    x, memory = variable([2]), variable([2])
    total = Builder(Origin("total", ("ADD",))).add(
        layers.ElementwiseBinary(layers.BinaryOperation.ADD), mul(x, 1), memory
    )
    graph = Graph({"x": x}, {"b": total, "a": x}, [State(memory, np.ones(2, FLOAT32), mul(total, 1))], source="m.onnx")
    result = optimized(graph)
    assert (list(result.outputs), result.source) == (["b", "a"], "m.onnx")
    assert [node.origin for node in result.nodes] == [Origin("total", ("ADD",))]
    assert result.states[0].update is result.outputs["b"]


IDLE = [
    layers.Reshape((1, 3, 3, 2)),
    layers.Transpose((0, 1, 2, 3)),
    layers.Slice((0, 0, 0, 0), (1, 3, 3, 2), (1, 1, 1, 1)),
    layers.Pad(((0, 0),) * 4),
    layers.Tile((1, 1, 1, 1)),
    layers.BroadcastTo((1, 3, 3, 2)),
    layers.Concat(1),
    layers.Reduce(ReduceOperation.SUM, (0,), keep_dims=True),
    layers.Activation(layers.ActivationFunction.LINEAR, 1, 0),
    layers.Resize((3, 3), ResizeMethod.BILINEAR, half_pixel_centers=True),
    layers.Resize((3, 3), ResizeMethod.NEAREST, align_corners=True),
    layers.Pooling2d(PoolingAlgorithm.AVERAGE, (1, 1)),
]
KEEP_THE_SHAPE = [
    layers.Transpose((0, 2, 1, 3)),
    layers.Slice((0, 2, 0, 0), (1, 3, 3, 2), (1, -1, 1, 1)),
    layers.Activation(layers.ActivationFunction.LINEAR, 1, 1),
    layers.Resize((3, 3), ResizeMethod.NEAREST, align_corners=True, half_pixel_centers=True),
    layers.Pooling2d(PoolingAlgorithm.L2, (1, 1)),
    layers.Pooling2d(PoolingAlgorithm.MAX, (1, 1), stride=(2, 2), padding=((1, 1), (1, 1))),
    layers.Softmax(0),
]


@pytest.mark.parametrize("encoding", [FLOAT32, INT8], ids=str)
@pytest.mark.parametrize("layer", IDLE + KEEP_THE_SHAPE, ids=lambda layer: layer.kind)
def test_only_idle_layers_are_dropped(layer, encoding):
    assert len(optimized(build.add(layer, variable([1, 3, 3, 2], encoding))).nodes) == (layer not in IDLE)


def test_an_idle_layer_that_converts_stays():
    pooling = layers.Pooling2d(PoolingAlgorithm.MAX, (1, 1))
    assert kinds_after(build.add(pooling, variable([1, 2, 2, 9], INT8), into=quantized("i1", 0.1))) == "Pooling2d"


def test_a_layer_that_rounds_wide_integers_stays():
    wide = quantized("i4", 0.3)
    assert kinds_after(build.add(layers.Quantize(wide), variable([1], wide)), values=[np.array([2**30 + 1], "i4")])


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_neutral_operands(dtype):
    x = variable([6], dtype)
    assert kinds_after(add(x, 0), add(0, x), sub(x, 0), mul(x, 1), mul(1, x), div(x, 1), power(x, 1)) == ""
    assert kinds_after(sub(0, x), div(1, x), power(1, x), mul(x, 0), add(x, 1)) == "Sub Div Power Mul Add"
    assert kinds_after(add(x, constant(np.zeros((2, 6)), dtype)), mul(x, constant([1] * 5 + [2], dtype))) == "Add Mul"
    assert kinds_after(add(x, constant(np.zeros((1, 6)), dtype))) == "Reshape"


def test_a_stored_zero_is_not_a_real_zero():
    zero = type(weights([1]))(variable([], INT8).info, value=np.array(0, "i1"))
    assert kinds_after(add(variable([9], INT8), zero)) == "Add"


def test_a_broadcast_is_dropped_only_where_the_other_operand_does_its_work():
    wide = build.add(layers.BroadcastTo((2, 3)), variable([3]))
    assert kinds_after(add(wide, variable([2, 1]))) == "Add"
    assert kinds_after(add(wide, variable([1, 3]))) == "BroadcastTo Add"


def extremes(dtype):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.min + 1, 0, 1, limits.max - 2, limits.max], dtype)
    with np.errstate(all="ignore"):
        return np.array([np.nan, -np.inf, 0, 1 + 2**-10, 1 / 3, 3e38 if dtype in FLOATS else 1]).astype(dtype)


def test_a_cast_there_and_back_is_dropped_only_if_no_value_changes():
    dropped = set()
    for narrow, wide in itertools.permutations((BOOL, *INTEGERS, *FLOATS), 2):
        back = build.add(layers.Cast(Encoding(narrow)), build.add(layers.Cast(Encoding(wide)), variable([6], narrow)))
        if not kinds_after(back, values=[extremes(narrow)], tolerance=0):
            dropped.add(f"{narrow} {wide}")
    assert {"float16 float32", "int32 int64", "uint8 float32", "bool int32"} <= dropped
    assert not {"float32 float16", "int64 float64", "int32 float32", "float16 bfloat16"} & dropped


@pytest.mark.parametrize(
    ("first", "second"), list(itertools.product([(0, np.inf), (-1, 1), (2, 6), (5, -0.5)], repeat=2))
)
def test_clamps_merge_even_if_their_bounds_cross_or_miss_each_other(first, second):
    assert kinds_after(clamp(clamp(variable([10]), *first), *second), values=[EDGES]) == "BoundedReLu"
    every_byte = np.arange(-128, 128).astype("i1")
    assert kinds_after(clamp(clamp(variable([256], INT8), *first), *second), values=[every_byte]) == "BoundedReLu"


def test_clamps_that_round_twice_stay_apart():
    coarse = clamp(variable([99], INT8), -3, 3, into=quantized("i1", 0.7))
    assert kinds_after(clamp(coarse, -2, 2, into=INT8)) == "BoundedReLu BoundedReLu"


def test_a_maximum_and_a_minimum_with_numbers_become_one_clamp():
    x = variable([10])
    assert kinds_after(minimum(6, maximum(x, 0)), values=[EDGES]) == "BoundedReLu"
    assert kinds_after(maximum(x, constant([[1]])), values=[EDGES]) == "BoundedReLu Reshape"
    assert kinds_after(maximum(x, np.nan), minimum(x, weights([10])), values=[EDGES]) == "Maximum Minimum"
    assert kinds_after(maximum(variable([4], "i8"), 0)) == "Maximum"


@pytest.mark.parametrize(("zero_point", "high", "is_idle"), [(-128, 6, True), (-127, 6, False), (-128, 5.97, False)])
def test_a_clamp_that_the_quantization_already_makes_is_dropped(zero_point, high, is_idle):
    x = variable([256], quantized("i1", 6 / 255, zero_point))
    assert bool(kinds_after(clamp(x, 0, high), values=[np.arange(-128, 128).astype("i1")])) != is_idle


def test_complex_numbers_that_are_only_split_again_are_not_made():
    joined = build.add(layers.JoinComplex(), variable([3, 1, 4, 2]))
    assert kinds_after(build.add(layers.SplitComplex(), joined)) == ""
    assert kinds_after(build.add(layers.SplitComplex(), build.reshape(joined, [3, 4]))) == "Reshape"
    assert "SplitComplex" in kinds_after(build.add(layers.SplitComplex(), build.transpose(joined, [2, 1, 0])))


def branches():
    x, y = variable([3]), variable([3])
    return layers.If(graph_of([x, y], add(x, activation("TANH", y))), graph_of([x, y], mul(mul(x, 1), y)))


@pytest.mark.parametrize(("condition", "expected"), [(True, "TanH Add"), (False, "Mul")])
def test_a_known_branch_is_taken(condition, expected):
    assert kinds_after(build.add(branches(), constant(condition, BOOL), variable([3]), variable([3]))) == expected


def test_inner_graphs_are_optimized_with_the_constants_that_they_are_given():
    (node,) = optimized(build.add(branches(), variable([], BOOL), variable([3]), weights([3]))).nodes
    assert [len(graph.nodes) for graph in node.layer.graphs] == [1, 1]


def test_a_loop_variable_that_starts_as_a_constant_is_not_one():
    count, step = variable([], "i4"), variable([], "i4")
    goes_on = build.add(layers.Comparison(layers.ComparisonOperation.LESS), count, constant(9, "i4"))
    loop = layers.While(graph_of([count, step], goes_on), graph_of([count, step], add(count, mul(step, 2))))
    (node,) = optimized(build.add(loop, constant(0, "i4"), constant(2, "i4"))).nodes
    assert [kinds(graph) for graph in node.layer.graphs] == [["Comparison"], ["ElementwiseBinary"]]
