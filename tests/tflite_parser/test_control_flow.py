import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.graphs import kinds
from support.tflite_models import (
    Subgraph,
    applying,
    assert_runs_agree,
    constant,
    litert_runs,
    model_of,
    network_runs,
    packed,
    tensor,
)

ADD, MUL = schema.AddOptionsT(), schema.MulOptionsT()


def count(value):
    return np.array(value, np.int32)


def branching(condition, *branches):
    main = Subgraph([x := tensor((2, 3)), *[condition] * (condition.data is None)])
    main.add("IF", condition, x, options=schema.IfOptionsT(1, 2), into=tensor((2, 3)))
    return model_of(main, *branches)


def carried(*shapes):
    """The inputs of a loop's subgraph: a counter, its limit, and floats."""
    return [tensor((), np.int32), tensor((), np.int32), *map(tensor, shapes)]


def below_limit(*shapes):
    test = Subgraph(carried(*shapes))
    test.add("LESS", *test.inputs[:2], into=tensor((), bool))
    return test


def turn(body, *results):
    counter, limit, *_ = body.inputs
    return body.giving(body.add("ADD", counter, 1, options=ADD), limit, *results)


def add_loop(graph, first, limit, *values):
    """A loop whose test is the subgraph `first`, and whose body is the next one."""
    options = schema.WhileOptionsT(first, first + 1)
    return graph.add("WHILE", 0, limit, *values, options=options, into=carried(*(x.shape for x in values)))


def doubling():
    body = Subgraph(carried((3,)))
    return turn(body, body.add("MUL", body.inputs[2], 2.0, options=MUL))


def counted_loop(body):
    main = Subgraph([tensor((), np.int32), tensor((3,))])
    add_loop(main, 1, *main.inputs)
    return model_of(main, below_limit((3,)), body)


def test_if_follows_a_run_time_value(agrees, floats):
    model = branching(tensor((1,), bool), applying("TANH"), applying("MUL", (2, 3), [1.0, 2, 3], options=MUL))
    assert kinds(agrees(model, [[floats(2, 3), np.array([holds])] for holds in (True, False, True)])) == ["If"]


@pytest.mark.parametrize(("holds", "kind"), [(True, "Activation"), (False, "ElementwiseUnary")])
def test_if_on_a_constant_leaves_one_branch(agrees, floats, holds, kind):
    graph = agrees(branching(constant([holds]), applying("TANH"), applying("NEG")), [[floats(2, 3)]])
    assert kinds(graph) == [kind]


@pytest.fixture
def agrees_as_it_varies(load):
    """For models whose shapes depend on the data, which no file can hold."""

    def checked(model, runs):
        for backend in ("CpuRef", "CpuAcc"):
            assert_runs_agree(network_runs(load(model), runs, backend), litert_runs(packed(model), runs))

    return checked


def test_branches_may_differ_in_shape(agrees_as_it_varies, floats):
    model = branching(tensor((1,), bool), applying("TANH"), applying("RESHAPE", (2, 3), [6]))
    agrees_as_it_varies(model, [[floats(2, 3), np.array([holds])] for holds in (True, False, True)])


def test_a_branch_that_does_not_fit_is_refused_only_when_taken(load, floats):
    graph = load(branching(tensor((1,), bool), applying("NEG"), applying("RESHAPE", (2, 3), [7])))
    x = floats(2, 3)
    assert (network_runs(graph, [[x, np.array([True])]], "CpuAcc")[0][0] == -x).all()
    with pytest.raises(armnn.Error, match="RESHAPE"):
        network_runs(graph, [[x, np.array([False])]], "CpuAcc")


def test_a_loop_may_grow_a_tensor_as_often_as_an_input_says(agrees_as_it_varies, floats):
    body = Subgraph(carried((3,)))
    longer = body.add("CONCATENATION", x := body.inputs[2], body.add("SIN", x), options=schema.ConcatenationOptionsT())
    agrees_as_it_varies(counted_loop(turn(body, longer)), [[count(turns), floats(3)] for turns in (2, 0, 3, 2)])


def test_unknown_operators_in_both_branches_are_named(load):
    graph = load(branching(tensor((1,), bool), applying("Mystery"), applying("Riddle")))
    with pytest.raises(armnn.Error, match=r"Mystery.*Riddle"):
        armnn.compile(graph)


def test_while_turns_as_often_as_an_input_says(agrees, floats):
    graph = agrees(counted_loop(doubling()), [[count(turns), floats(3)] for turns in (3, 0, 1, 7)])
    assert "While" in kinds(graph)


def test_loops_nest(agrees, floats):
    outer = Subgraph(carried((3,)))
    model = Subgraph([tensor((), np.int32), tensor((3,))])
    add_loop(model, 1, *model.inputs)
    turn(outer, add_loop(outer, 3, outer.inputs[0], outer.inputs[2])[2])
    runs = [[count(turns), floats(3)] for turns in (4, 0, 2)]
    agrees(model_of(model, below_limit((3,)), outer, below_limit((3,)), doubling()), runs)


def test_loop_indexes_by_its_counter_at_run_time(agrees, floats):
    body = Subgraph(carried((5, 3), (3,)))
    counter, _, rows, total = body.inputs
    row = body.add("GATHER", rows, counter, options=schema.GatherOptionsT())
    main = Subgraph([tensor((), np.int32), tensor((5, 3)), tensor((3,))])
    main.giving(add_loop(main, 1, *main.inputs)[3])
    model = model_of(main, below_limit((5, 3), (3,)), turn(body, rows, body.add("ADD", total, row, options=ADD)))
    agrees(model, [[count(turns), floats(5, 3), floats(3)] for turns in (5, 2)])


def test_loop_of_known_length_may_grow_a_tensor(agrees, floats):
    body = Subgraph(carried((3,)))
    longer = body.add("CONCATENATION", x := body.inputs[2], body.add("SIN", x), options=schema.ConcatenationOptionsT())
    main = Subgraph([tensor((3,))])
    main.giving(add_loop(main, 1, 3, *main.inputs)[2])
    graph = agrees(model_of(main, below_limit((3,)), turn(body, longer)), [[floats(3)]])
    assert [output.shape for output in graph.outputs.values()] == [(24,)]


def test_loop_too_long_to_unroll_goes_on_at_run_time(load, floats):
    body = Subgraph(carried((3,)))
    main = Subgraph([tensor((3,))])
    main.giving(add_loop(main, 1, 1500, *main.inputs)[2])
    graph = load(model_of(main, below_limit((3,)), turn(body, body.add("ADD", body.inputs[2], 1.0, options=ADD))))
    assert "While" in kinds(graph)
    assert network_runs(graph, [[np.float32([0, 1, 2])]], "CpuRef")[0][0].tolist() == [1500, 1501, 1502]


def test_composite_runs_its_decomposition(agrees, floats):
    options = schema.StableHLOCompositeOptionsT("example.gate", 1, compositeAttributes=[0, 0, 1])
    main = applying("STABLEHLO_COMPOSITE", options=options, into=tensor((2, 3)))
    assert kinds(agrees(model_of(main, applying("LOGISTIC")), [[floats(2, 3)]])) == ["Activation"]


def test_subgraph_that_calls_itself_is_refused(load):
    with pytest.raises(armnn.Error, match="deeper than the limit of 16"):
        load(applying("STABLEHLO_COMPOSITE", options=schema.StableHLOCompositeOptionsT("loop", 0)))


@pytest.mark.parametrize("combination", [None, "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"])
def test_scatter_combines_by_its_subgraph(agrees, floats, combination):
    inner = Subgraph([tensor(), tensor()])
    inner.giving(inner.add(f"STABLEHLO_{combination}", *inner.inputs) if combination else inner.inputs[1])
    main = Subgraph([tensor((3, 4, 2)), tensor((2, 3, 2), np.int64), tensor((2, 3, 2, 2))])
    options = schema.StablehloScatterOptionsT(False, [2, 3], [0], [1, 0], 2, False, 1)
    main.add("STABLEHLO_SCATTER", *main.inputs, options=options)
    starts = np.array([[[0, 2], [1, 0], [2, 1]], [[0, 1], [1, 0], [0, 9]]], np.int64)
    agrees(model_of(main, inner), [[floats(3, 4, 2), starts, floats(2, 3, 2, 2)]])
