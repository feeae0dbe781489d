"""Branches, loops, sequences and functions, against ONNX Runtime."""

import numpy as np
import pytest

import armnn
from support.graphs import kinds
from support.onnx_models import assert_matches, fed, parsed, run, saved

IF = """g (bool c, float[N] x) => (float[N] y) {
    twice = Add(x, x)
    y = If(c) <then_branch = t () => (float[N] a) { a = Mul(twice, w) },
               else_branch = e () => (float[N] b) {
                   total = ReduceSum<keepdims = 0>(x)   positive = Greater(total, w)
                   b = If(positive) <then_branch = tt () => (float[N] p) { p = Neg(twice) },
                                     else_branch = ee () => (float[N] q) { q = Identity(x) }> }>
}"""

IF_ON_SHAPE = """g (float[N, M] x) => (float[] y) {
    rows = Shape<end = 1>(x)   is_single = Equal(rows, one)
    y = If(is_single) <then_branch = t () => (float[M] a) { a = Squeeze(x, zero) },
                       else_branch = e () => (float[N, M] b) { b = Relu(x) }>
}"""

WHILE = """g (float[3] x, int64 most) => (float[3] y) {
    y = Loop(most, go, x) <body = b (int64 i, bool c, float[3] v) => (bool more, float[3] next) {
        step = Cast<to = 1>(i)   size = Abs(x)   wider = Add(v, size)   next = Add(wider, step)
        total = ReduceSum<keepdims = 0>(next)   more = Less(total, limit) }>
}"""

COLLECT = """g (float[3] x) => (float[3] y, float[T, 3] all) {
    y, all = Loop(trips, "", x) <body = b (int64 i, bool c, float[3] v) => (bool more, float[3] next, float[3] seen) {
        more = Identity(c)   moved = Add(v, x)   next = Sin(moved)   seen = Neg(next) }>
}"""

GROW = """g (float[4, 3] x) => (float[] joined, float[] stacked) {
    rows = SplitToSequence<keepdims = 0>(x)   count = SequenceLength(rows)   none = SequenceEmpty()
    first = SequenceAt(rows, last)
    joined, list = Loop(count, go, first, none) <body = b (int64 i, bool c, float[N] v, seq(float[3]) s)
            => (bool more, float[M] longer, seq(float[3]) t) {
        more = Identity(c)   row = SequenceAt(rows, i)   longer = Concat<axis = 0>(v, row)
        t = SequenceInsert(s, row, front) }>
    fewer = SequenceErase(list)   stacked = ConcatFromSequence<axis = 1, new_axis = 1>(fewer)
}"""

SCAN = """g (float[2] s, float[2, T] x, float[T, 2] z) => (float[2] y, float[2, T] all) {
    y, all = Scan(s, x, z) <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [0, 1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[2] v, float[2] a, float[2] c) => (float[2] next, float[2] seen) {
        scaled = Mul(v, half)   next = Add(scaled, a)   seen = Mul(next, c) }>
}"""

FUNCTIONS = """g (float[5] x) => (float[5] y) { a = local.Outer<slope = 0.5>(x)   y = local.Inner(a, top) }
<domain: "local", opset_import: ["" : 21, "local" : 1]>
Outer <slope> (v) => (w) { u = local.Inner<alpha: float = @slope>(v)   w = Neg(u) }
<domain: "local", opset_import: ["" : 21]>
Inner <alpha: float = 0.25> (v, most) => (w) { u = LeakyRelu<alpha: float = @alpha>(v)   w = Clip(u, "", most) }"""


@pytest.fixture
def little_unrolling(monkeypatch):
    monkeypatch.setattr("armnn.parsers.onnx.operators.control.MAX_UNROLLED_OPERATORS", 100)


@pytest.mark.parametrize(("condition", "value"), [(True, 1), (False, 1), (False, -1)])
def test_nested_if_on_run_time_values(condition, value, tmp_path):
    feeds = {"c": np.array(condition), "x": np.arange(4, dtype=np.float32) * value}
    assert_matches(parsed(IF, w=3.0), feeds, tmp_path, "CpuRef")


@pytest.mark.parametrize("rows", [1, 2])
def test_if_on_shapes_is_folded_away(rows, rng, tmp_path, backend):
    path = saved(parsed(IF_ON_SHAPE, one=[1], zero=[0]), tmp_path)
    assert_matches(path, {"x": fed(rows, 3).draw(rng)}, tmp_path, backend)
    assert "If" not in kinds(armnn.load(path, {"x": (rows, 3)}))


def test_branch_for_other_shapes_is_refused_only_when_taken(rng, tmp_path):
    text = """g (bool c, float[N] x) => (float[] y) {
        y = If(c) <then_branch = t () => (float[4] a) { a = Add(x, four) },
                   else_branch = e () => (float[3] b) { b = Add(x, three) }> }"""
    path, x = saved(parsed(text, four=[1.0] * 4, three=[2.0] * 3), tmp_path), fed(3).draw(rng)
    assert_matches(path, {"c": np.array(False), "x": x}, tmp_path, "CpuRef")
    with pytest.raises(armnn.Error, match="only its else_branch fits these input shapes"):
        run(path, {"c": np.array(True), "x": x}, "CpuRef")


@pytest.mark.parametrize("most", [0, 2, 1000])
def test_loop_that_ends_by_count_or_condition(most, rng, tmp_path):
    feeds = {"x": fed(3).draw(rng), "most": np.array(most)}
    assert_matches(parsed(WHILE, go=True, limit=100.0), feeds, tmp_path, "CpuRef")


@pytest.mark.parametrize(("trips", "is_unrolled"), [(0, False), (3, True), (30, False)])
def test_loop_that_collects(trips, is_unrolled, rng, tmp_path, little_unrolling):
    path = saved(parsed(COLLECT, trips=trips), tmp_path)
    assert_matches(path, {"x": fed(3).draw(rng)}, tmp_path, "CpuRef")
    assert ("While" not in kinds(armnn.load(path))) == is_unrolled


def test_loop_over_sequences_with_growing_shapes(rng, tmp_path, backend):
    assert_matches(parsed(GROW, go=True, last=-1, front=0), {"x": fed(4, 3).draw(rng)}, tmp_path, backend)


@pytest.mark.parametrize("length", [4, 40])
def test_scan(length, rng, tmp_path, little_unrolling):
    feeds = {"s": fed(2).draw(rng), "x": fed(2, length).draw(rng), "z": fed(length, 2).draw(rng)}
    assert_matches(parsed(SCAN, half=0.5), feeds, tmp_path, "CpuRef")


def test_map_over_a_sequence(rng, tmp_path, backend):
    text = """g (float[4, 3] x, float[3] z) => (float[] y) {
        rows = SplitToSequence(x)
        sums = SequenceMap(rows, z) <body = b (float[1, 3] row, float[3] v) => (float[1, 3] s) { s = Sub(row, v) }>
        y = ConcatFromSequence<axis = 1>(sums) }"""
    assert_matches(parsed(text), {"x": fed(4, 3).draw(rng), "z": fed(3).draw(rng)}, tmp_path, backend)


@pytest.mark.parametrize("making", ["Optional(x)", "Optional<type: type_proto = float[3]>()"])
def test_optional_values(making, rng, tmp_path, backend):
    text = """g (float[3] x) => (float[3] y) {
        maybe = MAKING   is_there = OptionalHasElement(maybe)
        y = If(is_there) <then_branch = t () => (float[3] a) { a = OptionalGetElement(maybe) },
                          else_branch = e () => (float[3] b) { b = Neg(x) }> }"""
    assert_matches(parsed(text.replace("MAKING", making)), {"x": fed(3).draw(rng)}, tmp_path, backend)


def test_functions_with_attributes_defaults_and_missing_inputs(tmp_path, backend):
    assert_matches(parsed(FUNCTIONS, top=0.75), {"x": np.linspace(-2, 2, 5, dtype=np.float32)}, tmp_path, backend)


@pytest.mark.parametrize(
    "text",
    [
        """g (bool c, float[3] x) => (float[] y) {
            y = If(c) <then_branch = t () => (float[3] a) { a = Neg(x) },
                       else_branch = e () => (float[6] b) { b = Concat<axis = 0>(x, x) }> }""",
        """g (int64 n, float[3] x) => (float[] y) {
            y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[3] v) { d = Identity(c)  v = Neg(x) }> }""",
    ],
)
def test_shapes_that_depend_on_data_are_refused(text, tmp_path):
    with pytest.raises(armnn.Error, match="depends on the data"):
        armnn.compile(armnn.load(saved(parsed(text), tmp_path)), ["CpuRef"])


def test_unknown_operators_in_a_branch_are_named(tmp_path):
    text = """g (bool c, float[3] x) => (float[3] y) {
        y = If(c) <then_branch = t () => (float[3] a) { a = local.Foo(x) },
                   else_branch = e () => (float[3] b) { b = local.Bar(x) }> }"""
    with pytest.raises(armnn.Error, match=r"local\.Bar.*local\.Foo"):
        armnn.compile(armnn.load(saved(parsed(text), tmp_path)), ["CpuRef"])


def test_function_that_calls_itself_is_refused(tmp_path):
    text = """g (float[1] x) => (float[1] y) { y = local.F(x) }
        <domain: "local", opset_import: ["local" : 1]> F (v) => (w) { w = local.F(v) }"""
    with pytest.raises(armnn.Error, match="nested more than"):
        armnn.load(saved(parsed(text), tmp_path))


def test_functions_that_multiply_without_bound_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("armnn.parsers.onnx.scope.MAX_NESTED_OPERATORS", 1000)
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    levels = [f"{header} F{i} (v) => (w) {{ u = local.F{i + 1}(v)  w = local.F{i + 1}(u) }}" for i in range(30)]
    levels.append(f"{header} F30 (v) => (w) {{ w = Neg(v) }}")
    text = f"g (float[1] x) => (float[1] y) {{ y = local.F0(x) }} {' '.join(levels)}"
    with pytest.raises(armnn.Error, match="expand to over 1000 operators"):
        armnn.load(saved(parsed(text), tmp_path))
