"""Branches and loops."""

import numpy as np
import pytest

import armnn
from armnn.core.backends.reference import control
from armnn.core.errors import InputError, LayerError
from armnn.core.graph import Node
from armnn.core.layers import (
    MAX_NESTING,
    BinaryOperation,
    Comparison,
    ComparisonOperation,
    If,
    Merge,
    StandIn,
    Switch,
    While,
)
from support.graphs import build, constant, graph_of, variable
from support.oracles import run_layer


def closed(function, *shapes):
    """The graph of a function of float tensors."""
    arguments = [variable(shape) for shape in shapes]
    return graph_of(arguments, function(*arguments))


def less(x, y):
    return build.add(Comparison(ComparisonOperation.LESS), x, y)


def plus(x, y):
    return build.binary(BinaryOperation.ADD, x, y)


def counting(body=lambda i, limit: plus(i, 1), **fields):
    """Counts up to a captured limit."""
    return While(closed(less, (), ()), closed(body, (), ()), **fields)


def scalars(*values):
    return [np.array(value, np.float32) for value in values]


@pytest.mark.parametrize(("condition", "expected"), [(True, [[11, 12], 10]), (False, [[1, 2], 7])])
def test_if(condition, expected):
    layer = If(closed(lambda x, y: [plus(x, y), y], (2,), ()), closed(lambda x, y: [x, constant(7)], (2,), ()))
    results = run_layer(layer, np.array([condition]), *scalars([1, 2], 10))
    assert [result.tolist() for result in results] == expected


@pytest.mark.parametrize(("start", "end"), [(0.5, 4.5), (9, 9)])
def test_while(start, end):
    assert run_layer(counting(), *scalars(start, 4)) == end


def test_stacked_results_need_the_promised_trips():
    layer = counting(lambda i, limit: [plus(i, 1), plus(i, i)], stacked=1, trips=3)
    assert [result.tolist() for result in run_layer(layer, *scalars(1, 4))] == [4, [2, 4, 6]]
    with pytest.raises(InputError, match="ended after 2 turns"):
        run_layer(layer, *scalars(1, 3))
    with pytest.raises(InputError, match="goes on after the 3 turns"):
        run_layer(layer, *scalars(1, 5))


def test_nested_loops_share_one_limit_which_each_run_has_afresh(monkeypatch):
    monkeypatch.setattr(control, "MAX_TRIPS", 50)
    nested = counting(lambda i, limit: plus(i, less_by_limit(build.add(counting(), constant(-1), limit), limit)))
    for _ in range(2):
        assert run_layer(nested, *scalars(0, 5)) == 5
        with pytest.raises(InputError, match="limit of 50 turns"):
            run_layer(nested, *scalars(0, 9))


def less_by_limit(count, limit):
    """1, by way of the inner loop's count."""
    return build.binary(BinaryOperation.DIV, count, limit)


def test_shapes_are_fixed():
    with pytest.raises(LayerError, match=r"one branch gives \(float32\[2\]\) but the other \(float32\[\]\)"):
        Node(If(closed(lambda: constant([1, 2])), closed(lambda: constant(1))), [variable((), bool)])
    with pytest.raises(LayerError, match=r"goes on with \(float32\[2\]\)"):
        Node(counting(lambda i, limit: plus(i, constant([1, 2]))), [variable(()), variable(())])
    with pytest.raises(LayerError, match="an inner graph takes"):
        Node(counting(), [variable(())])
    with pytest.raises(LayerError, match="one boolean"):
        Node(If(*[closed(lambda: constant(1))] * 2), [variable((2,), bool)])


def test_nesting_has_a_limit():
    def wrapped(graph):
        condition = variable((), bool)
        return graph_of(condition, build.add(If(graph, graph), condition, condition))

    graph = graph_of(variable((), bool), constant(1))
    for _ in range(MAX_NESTING):
        graph = wrapped(graph)
    with pytest.raises(LayerError, match=f"limit of {MAX_NESTING}"):
        wrapped(graph)


def test_an_unknown_operator_inside_is_reported_before_the_run():
    layer = counting(lambda i, limit: build.add(StandIn("Mystery", (i.info,)), i))
    report = armnn.check(closed(lambda i, limit: build.add(layer, i, limit), (), ()), backends=["CpuRef"])
    assert not report.supported and "Mystery" in report.layers[0].reasons["CpuRef"][0]


def test_switch_and_merge_load_but_do_not_run():
    graph = closed(lambda x, predicate: build.add(Merge(), *build.add_many(Switch(), x, predicate)), (3,), (1,))
    with pytest.raises(armnn.Error, match=r"no kernel for Switch.*no kernel for Merge"):
        armnn.compile(graph, backends=["CpuRef"])
