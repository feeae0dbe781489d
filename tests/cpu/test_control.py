"""Branches and loops, against CpuRef and between guard pages."""

import os
import sys
from dataclasses import replace

import numpy as np
import pytest

import armnn
from armnn.core import layers as L
from armnn.core.backends.cpu.lowering import control as lowering
from armnn.core.backends.reference import control as reference
from armnn.core.errors import InputError
from armnn.core.sizes import guarding
from support.graphs import assert_same, build, constant, graph_of, random_constant, random_inputs, run, variable
from support.guard_pages import guard_pages
from support.open_cases import check_runs, open_sizes
from support.random_graphs import random_graph

ADD, MUL = L.BinaryOperation.ADD, L.BinaryOperation.MUL


@pytest.fixture(autouse=True)
def no_unrolling(monkeypatch):
    monkeypatch.setattr(sys.modules[L.Scan.__module__], "SHORT_SEQUENCE", 0)


def closed(function, *likes):
    arguments = [variable(x.shape, x.info.encoding) for x in likes]
    return graph_of(arguments, function(*arguments))


def branch(condition, then, otherwise, *inputs):
    return build.add_many(L.If(closed(then, *inputs), closed(otherwise, *inputs)), condition, *inputs)


def repeat(test, body, *inputs, **fields):
    return build.add_many(L.While(closed(test, *inputs), closed(body, *inputs), **fields), *inputs)


def less(x, y):
    return build.compare(L.ComparisonOperation.LESS, x, y)


def plus(x, y):
    return build.binary(ADD, x, y)


def tanh(x):
    return build.add(L.Activation(L.ActivationFunction.TANH), x)


def check(graph, *every_feeds, threads=2):
    """One network takes all the feeds in turn, so nothing may be left over from the run before."""
    crowded = armnn.compile(graph, ["CpuAcc"], threads=threads)
    with guard_pages() as guards:
        guarded = armnn.compile(graph, ["CpuAcc"], threads=threads)
        for feeds in every_feeds:
            for guards.at_end in (True, False):
                given = {name: guards.copy(np.asarray(x)) for name, x in zip(graph.inputs, feeds, strict=True)}
                results = list(guarded.run(given).values())
                for actual, expected in zip(results, run(graph, given, "CpuRef"), strict=True):
                    assert_same(actual, expected, 1e-4)
    # Only here do buffers share memory.
    for feeds in every_feeds:
        given = dict(zip(graph.inputs, map(np.asarray, feeds), strict=True))
        for actual, expected in zip(crowded.run(given).values(), run(graph, given, "CpuRef"), strict=True):
            assert_same(actual, expected, 1e-4)


def floats(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def test_branches_write_where_their_reader_wants_it(rng):
    flag, x, weights = variable([1], bool), variable([5, 19]), random_constant(rng, [19, 19])
    first, second = branch(
        flag,
        lambda x: [tanh(build.add(L.FullyConnected(), x, weights))] * 2,
        lambda x: [x, random_constant(rng, [5, 19])],
        x,
    )
    graph = graph_of([flag, x], [build.concat([first, x], 1), second])
    check(graph, *([[holds], floats(rng, 5, 19)] for holds in (True, False, True)))


def test_a_copy_that_one_branch_makes_serves_nothing_else(rng):
    flag, x, weights = variable([], bool), variable([8, 8]), random_constant(rng, [8, 8])

    def product(x):
        return build.add(L.FullyConnected(), x, weights)

    turned = build.transpose(x, (1, 0))
    (y,) = branch(flag, product, tanh, turned)
    check(graph_of([flag, x], plus(y, product(turned))), [False, floats(rng, 8, 8)], [True, floats(rng, 8, 8)])


def test_an_image_that_a_branch_reads_does_not_shrink_to_a_ring(rng):
    flag, x = variable([], bool), variable([1, 128, 128, 16])

    def convolved(x):
        return tanh(build.add(L.Convolution2d(), x, random_constant(rng, [16, 1, 1, 16])))

    middle = convolved(x)
    (y,) = branch(flag, plus, lambda a, b: b, middle, convolved(middle))
    check(graph_of([flag, x], y), [True, floats(rng, 1, 128, 128, 16)])


def test_states_change_all_at_once(rng):
    count, x, y = variable([], "i4"), variable([6, 6]), variable([6, 6])
    results = repeat(
        lambda i, a, b, count: less(i, count),
        lambda i, a, b, count: [plus(i, 1), build.transpose(b, (1, 0)), a],
        *(constant(0, "i4"), x, y, count),
    )
    check(graph_of([count, x, y], results), *([np.int32(n), floats(rng, 6, 6), floats(rng, 6, 6)] for n in (3, 0, 4)))


def mixed(rng, x):
    """Enough layers that their buffers would take the place of any that seemed dead."""
    for _ in range(3):
        x = tanh(build.add(L.FullyConnected(), x, random_constant(rng, [x.shape[-1]] * 2)))
    return x


@pytest.mark.parametrize("length", [0, 1, 5])
@pytest.mark.parametrize("reverse", [False, True])
def test_scan_keeps_what_enters_and_leaves_it(length, reverse, rng):
    state, x, steady = variable([2, 3]), variable([2, length, 3]), variable([2, 3])
    outside = mixed(rng, steady)

    def step(state, element):
        new = plus(mixed(rng, plus(element, outside)), state)
        return new, state, build.transpose(new, (1, 0)), element

    last, *stacks = L.scan(build, step, [state], [x], 1, reverse)
    graph = graph_of([state, x, steady], [last, *map(tanh, stacks)])
    check(graph, random_inputs(graph, rng).values())


def test_loops_and_branches_inside_each_other(rng):
    x, flags = variable([4, 3, 5]), variable([4], bool)

    def halved(total):
        size = lambda v: build.reduce(L.ReduceOperation.MAX, v, [0], keep_dims=False)  # noqa: E731
        return repeat(lambda v: less(constant(0.1), size(v)), lambda v: build.binary(MUL, v, 0.5), total)

    def outer(total, rows, flag):
        total, sums = L.scan(build, lambda total, row: [plus(total, row)] * 2, [total], [rows], 0, reverse=True)
        return *branch(flag, halved, tanh, total), sums

    graph = graph_of([x, flags], L.scan(build, outer, [constant([0] * 5)], [x, flags], 0))
    check(graph, [floats(rng, 4, 3, 5), [True, False, True, True]], [floats(rng, 4, 3, 5), [False, True, False, False]])


def test_large_weights_are_read_forwards_and_backwards_in_turn(rng):
    x, weights = variable([5, 1, 530]), constant(rng.normal(0, 0.05, (530, 530)))

    def step(state, element):
        return [tanh(plus(build.add(L.FullyConnected(), state, weights), element))] * 2

    graph = graph_of(x, L.scan(build, step, [constant(np.ones((1, 530)))], [x], 0))
    check(graph, [floats(rng, 5, 1, 530)], threads=3)


def test_weights_that_a_loop_reads_are_held_once(rng):
    x, weights = variable([50, 1, 64]), random_constant(rng, [64, 64])

    def step(state, element):
        return [tanh(build.add(L.FullyConnected(), plus(state, element), weights))]

    (last,) = L.scan(build, step, [constant(np.zeros((1, 64)))], [x], 0)
    network = armnn.compile(graph_of(x, build.add(L.FullyConnected(), last, weights)), ["CpuAcc"])
    (stage,) = network._variants.loaded[0].stages
    assert sum(block.nbytes for block in stage.executable.image.weights) < 1.5 * weights.info.nbytes


def counting(**fields):
    start, end = variable([]), variable([])
    body = (lambda i, end: [plus(i, 1), plus(i, i)]) if fields else (lambda i, end: plus(i, 1))
    return graph_of([start, end], repeat(less, body, start, end, **fields))


def scalars(*values):
    return [np.array(value, np.float32) for value in values]


@pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])
def test_stacked_results_need_the_promised_trips(backend):
    graph = counting(stacked=1, trips=3)
    check(graph, scalars(1, 4))
    with guard_pages():
        with pytest.raises(InputError, match="ended after 2 turns, but its outputs are built for 3"):
            run(graph, scalars(1, 3), backend)
        with pytest.raises(InputError, match="goes on after the 3 turns"):
            run(graph, scalars(1, 5000), backend)


def test_a_loop_that_never_ends_is_stopped():
    network = armnn.compile(counting(), ["CpuAcc"])
    with pytest.raises(InputError, match=f"While: the loop has not ended within the limit of {L.MAX_TRIPS} turns"):
        network.run(dict(zip("01", scalars(0, np.inf), strict=True)))
    assert network.run(dict(zip("01", scalars(0, L.MAX_TRIPS), strict=True)))["0"] == L.MAX_TRIPS


@pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])
def test_nested_loops_share_one_limit(backend, monkeypatch):
    for module in (lowering, reference):
        monkeypatch.setattr(module, "MAX_TRIPS", 30)

    def body(i, end):
        (count,) = repeat(less, lambda j, end: plus(j, 1), constant(0), end)
        return plus(i, build.binary(L.BinaryOperation.DIV, count, end))

    end = variable([])
    graph = graph_of(end, repeat(less, body, constant(0), end))
    assert run(graph, scalars(5), backend) == [5]
    with pytest.raises(InputError, match="limit of 30 turns"):
        run(graph, scalars(6), backend)


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_bad_index_in_a_branch_matters_only_if_that_is_taken(is_constant):
    flag, x, index = variable([], bool), variable([3]), variable([], "i4")

    def pick(x, index):
        return build.add(L.Gather(0), *((constant([1, 2, 3]), constant(7, "i4")) if is_constant else (x, index)))

    graph = graph_of([flag, x, index], branch(flag, pick, lambda x, index: constant(4), x, index))
    network = armnn.compile(graph, ["CpuAcc", "CpuRef"] if is_constant else ["CpuAcc"])
    feeds = {"1": np.ones(3, "f4"), "2": np.array(7, "i4")}
    assert network.run({"0": np.array(False), **feeds})["0"] == 4
    with pytest.raises(InputError, match="index 7 is outside"):
        network.run({"0": np.array(True), **feeds})


@pytest.mark.parametrize("seed", range(int(os.environ.get("ARMNN_TEST_GRAPHS", 2))))
def test_any_graph_may_be_a_body_or_a_branch(seed, rng):
    body = random_graph(seed, (np.float32, np.int8)[seed % 2])
    flag, elements = variable([], bool), [variable(x.shape, x.info.encoding) for x in body.arguments]
    chosen = graph_of([flag, *elements], build.add_many(L.If(body, body), flag, *elements))
    for inner in (body, chosen):
        sequences = [variable([3, *x.shape], x.info.encoding) for x in inner.arguments]
        graph = graph_of(sequences, build.add_many(L.Scan(inner, 0, len(sequences), seed % 3 == 0), *sequences))
        feeds = random_inputs(graph, rng)
        with guard_pages():
            stacks = run(graph, feeds, "CpuAcc")
        alone = armnn.compile(body, ["CpuAcc"])
        for turn in range(3):
            given = [x[turn, ...] for x in feeds.values()][-len(elements) :]
            for stack, expected in zip(
                stacks, alone.run(dict(zip(body.inputs, given, strict=True))).values(), strict=True
            ):
                assert_same(stack[turn, ...], expected, 1e-4)


@pytest.mark.not_exported
def test_one_image_takes_any_number_of_turns_over_rows_of_any_width(rng):
    length, width = open_sizes(4, 5)
    with guarding() as guards:
        state, x = variable([width]), variable([length, width])
        scanned = L.scan(build, lambda state, row: [tanh(plus(state, row))] * 2, [state], [x], 0, reverse=True)
        counted = repeat(
            lambda i, state: build.compare(L.ComparisonOperation.LESS, i, length),
            lambda i, state: [plus(i, 1), tanh(state), state],
            *(constant(0, "i8"), state),
            stacked=1,
            trips=length,
        )
    graph = replace(graph_of([state, x], [*scanned, *counted]), guards=list(guards))
    check_runs(graph, [(4, 5), (0, 3), (1, 1), (9, 40), (2, 0)], lambda x, info: floats(rng, *info.shape))
