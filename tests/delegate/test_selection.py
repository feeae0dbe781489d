"""What is taken, in how many partitions, and why the rest is left."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import armnn
from armnn.core.backends.cpu.backend import CpuAcc
from armnn.core.backends.rules import Rule
from armnn.core.layers import ElementwiseUnary
from support.delegated import ADD, agreed_report, chain, interpreter_with, invoked, left
from support.tflite_cases import CASES
from support.tflite_models import Subgraph, constant, model_of, tensor


@pytest.fixture
def short_unary_layers_only(monkeypatch):
    rule = Rule("it has at most 6 elements", (ElementwiseUnary,), lambda _, n: "it is long" * (n.output.info.size > 6))
    monkeypatch.setattr(CpuAcc.rules, "requirements", [*CpuAcc.rules.requirements, rule])


@pytest.mark.parametrize("backends", ["CpuAcc", "CpuRef"])
def test_a_model_without_constants_is_one_partition(floats, backends):
    report = agreed_report(chain("TANH", "NEG", "ABS"), [[floats(2, 3)], [floats(2, 3)]], backends)
    assert str(report) == "Arm NN takes 3 of 3 operators, in 1 partition."


@pytest.mark.parametrize(
    ("kind", "type_name"),
    [("CONV_2D", "qint8"), ("FULLY_CONNECTED", "quint8"), ("SPLIT", "float32"), ("LESS", "int32"), ("CAST", "bool")],
)
def test_operators_of_several_types_are_taken(rng, kind, type_name):
    case = next(case for case in CASES if case.kind == kind and type_name in case.types)
    assert left(agreed_report(*case.built(type_name, rng), steps=case.steps)) == []


@pytest.mark.parametrize("kernels", ["AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"])
def test_partitions_are_as_few_as_the_order_allows(without_sin, floats, kernels):
    graph = Subgraph([x := tensor((2, 3))])
    branches = [graph.add("NEG", graph.add("SIN", graph.add(kind, x))) for kind in ("TANH", "ABS", "LOGISTIC")]
    graph.add("ADD_N", *branches)
    report = agreed_report(graph, [[floats(2, 3)], [floats(5, 3)]], kernels=kernels)
    assert (left(report), report.partition_count) == (["SIN"] * 3, 2)
    assert "LiteRT keeps SIN: this operator is not supported (at 't2' and 2 more)" in str(report)


def test_a_custom_operator_is_left(floats):
    graph = Subgraph([x := tensor((64, 1))])
    options = flexbuffers.Dumps({"window_size": 16, "stride": 8, "magnitude_squared": True})
    spectrum = graph.add("AudioSpectrogram", graph.add("TANH", x), options=options, into=tensor((1, 7, 9)))
    graph.add("SQRT", spectrum)
    report = agreed_report(graph, [[floats(64, 1)], [floats(96, 1)]], tolerance=1e-4)
    assert (left(report), report.partition_count) == (["AudioSpectrogram"], 2)


def test_cpuref_takes_an_operator_only_where_it_is_alone(short_unary_layers_only, floats):
    model, runs = chain("TANH", "COS", shape=(4, 3)), [[floats(4, 3)]]
    (refused,) = agreed_report(model, runs, "CpuAcc,CpuRef").left
    assert (refused.index, refused.type) == (1, "COS")
    assert refused.reason == "on CpuAcc, it is long, but it has at most 6 elements"
    assert left(agreed_report(model, runs, "CpuRef")) == []


def test_cpuref_runs_what_is_refused_only_after_a_resize(short_unary_layers_only, floats, capsys):
    interpreter = interpreter_with(chain("COS"), armnn.load_delegate(options={"logging-severity": "warning"}))
    x = floats(4, 3)
    np.testing.assert_allclose(invoked(interpreter, x)[0], np.cos(x), atol=1e-6)
    assert "runs on CpuRef" in capsys.readouterr().err


def test_a_shape_reaches_a_later_partition(without_sin, floats):
    graph = Subgraph([x := tensor((2, 3))])
    shape = graph.add("SHAPE", x, options=schema.ShapeOptionsT(schema.TensorType.INT32), into=tensor((2,), np.int32))
    turned = graph.add("REVERSE_V2", shape, [0])
    graph.add("RESHAPE", graph.add("SIN", graph.add("NEG", x), into=tensor((2, 3))), turned)
    report = agreed_report(graph, [[floats(*shape)] for shape in ((2, 3), (3, 2), (5, 1), (2, 3))])
    assert (left(report), report.partition_count) == (["SIN"], 2)


def test_a_constant_is_computed_by_whoever_reads_it(without_sin, floats):
    graph = Subgraph([x := tensor((3,))])
    ours, theirs, both = (graph.add("DEQUANTIZE", np.float16(floats(3)), into=tensor((3,))) for _ in range(3))
    sines = [graph.add("SIN", y, into=tensor((3,))) for y in (theirs, both, graph.add("NEG", x))]
    graph.add("ADD_N", ours, both, *sines)
    report = agreed_report(graph, [[floats(3)], [floats(3)]])
    assert [operator.index for operator in report.left if operator.type != "SIN"] == [1]


def test_what_follows_a_shape_that_depends_on_data_is_left(floats):
    graph = Subgraph([x := tensor((6,))])
    places = graph.add("WHERE", graph.add("GREATER", x, 0.0, into=tensor((6,), bool)), into=tensor((1, 1), np.int64))
    graph.add("NEG", graph.add("GATHER_ND", x, places))
    report = agreed_report(graph, [[floats(6)] for _ in range(3)])
    assert left(report) == ["WHERE", "GATHER_ND", "NEG"]
    assert "shapes may change from run to run" in report.left[-1].reason


def test_what_follows_sizes_that_are_computed_is_left(floats):
    graph = Subgraph([x := tensor((6,)), shape := tensor((2,), np.int32)])
    graph.add("NEG", graph.add("RESHAPE", x, shape, into=tensor((1, 1), shapeSignature=[-1, -1])))
    assert left(agreed_report(graph, [[floats(6), np.int32([2, 3])]])) == ["RESHAPE", "NEG"]


def test_an_open_batch_does_not_make_shapes_vary(short_unary_layers_only, without_sin, floats):
    def batch(dtype=np.float32):
        return tensor((1, 8), dtype, shapeSignature=[-1, 8])

    graph = Subgraph([x := batch(np.int32)])
    for kind, output in (("ABS", batch(np.int32)), ("CAST", batch()), ("SIN", batch()), ("TANH", batch())):
        x = graph.add(kind, x, into=output)
    assert left(agreed_report(graph, [[np.int32(floats(3, 8))]])) == ["ABS", "SIN"]


def test_a_partition_follows_a_shape_that_changes_unannounced(floats):
    graph = Subgraph([x := tensor((6,)), shape := tensor((2,), np.int32)])
    graph.add("SOFTMAX", graph.add("RESHAPE", x, shape, into=tensor((2, 3))), options=schema.SoftmaxOptionsT(1.0))
    report = agreed_report(graph, [[floats(6), np.int32(shape)] for shape in ((2, 3), (3, 2), (2, 3))])
    assert left(report) == ["RESHAPE"]


def test_open_sizes_that_are_stored_too_small_hide_no_operator(floats):
    graph = Subgraph([x := tensor((1, 1, 1, 2), shapeSignature=[-1, -1, -1, 2])])
    options = schema.Conv2DOptionsT(schema.Padding.VALID, 1, 1)
    graph.add("CONV_2D", x, floats(3, 3, 3, 2), floats(3), options=options)
    assert left(agreed_report(graph, [[floats(1, 5, 6, 2)]])) == []


def test_outputs_may_be_empty_constant_or_an_input(floats):
    graph = Subgraph([x := tensor((2, 3))])
    outputs = [
        graph.add("SLICE", x, [0, 0], [0, 3]),
        graph.add("NEG", constant([1.0])),
        graph.add("RESHAPE", x, [2, 3]),
    ]
    delegate = armnn.load_delegate()
    interpreter = interpreter_with(graph.giving(*outputs), delegate)
    empty, fixed, same = invoked(interpreter, x := floats(2, 3))
    assert (empty.shape, fixed.tolist(), same.tolist()) == ((0, 3), [-1], x.tolist())
    assert left(delegate.report(interpreter)) == []


def branching(*branches):
    main = Subgraph([condition := tensor((1,), bool), x := tensor((2, 3))])
    main.add("IF", condition, x, options=schema.IfOptionsT(1, 2), into=tensor((2, 3)))
    return model_of(main, *branches)


def test_a_branch_is_taken_with_its_subgraphs(floats):
    runs = [[np.array([holds]), floats(2, 3)] for holds in (True, False)]
    report = agreed_report(branching(chain("TANH"), chain("NEG")), runs, "CpuRef")
    assert [(operator.type, operator.reason) for operator in report.operators] == [("IF", None)]


def test_the_subgraphs_of_a_branch_that_is_left_are_offered(without_sin, floats):
    runs = [[np.array([holds]), floats(rows, 3)] for holds, rows in ((True, 2), (False, 2), (True, 4))]
    report = agreed_report(branching(chain("TANH", "SIN"), chain("NEG")), runs)
    assert (left(report), report.partition_count) == (["IF", "SIN"], 2)


def test_the_subgraphs_of_a_loop_that_is_left_are_offered(without_sin, floats):
    main, test, body = (Subgraph([tensor((), np.int32), tensor((3,))]) for _ in range(3))
    main.add("WHILE", *main.inputs, options=schema.WhileOptionsT(1, 2), into=[tensor((), np.int32), tensor((3,))])
    test.add("GREATER", test.inputs[0], 0, into=tensor((), bool))
    count, x = body.inputs
    longer = body.add("CONCATENATION", x, body.add("SIN", x, into=tensor((3,))), options=schema.ConcatenationOptionsT())
    body.giving(body.add("ADD", count, -1, options=ADD), longer)
    report = agreed_report(model_of(main, test, body), [[np.array(turns, np.int32), floats(3)] for turns in (2, 0, 1)])
    assert left(report) == ["WHILE", "SIN"]


def test_a_second_delegate_gets_what_the_first_leaves(short_unary_layers_only, floats):
    first, second = (armnn.load_delegate(options={"backends": name}) for name in ("CpuAcc", "CpuRef"))
    interpreter = interpreter_with(chain("TANH", "COS", shape=(4, 3)), first, second)
    x = floats(4, 3)
    np.testing.assert_allclose(invoked(interpreter, x)[0], np.cos(np.tanh(x)), atol=1e-6)
    assert [left(delegate.report(interpreter)) for delegate in (first, second)] == [["COS"], ["TANH"]]


def test_a_name_from_the_model_cannot_steer_the_terminal():
    delegate = armnn.load_delegate()
    assert r"\x1b[2J" in str(delegate.report(interpreter_with(chain("\x1b[2J"), delegate)))
