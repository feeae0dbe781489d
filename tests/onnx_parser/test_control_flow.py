"""Branches, loops, sequences and functions, against ONNX Runtime."""

import numpy as np
import pytest

import armnn
from support.graphs import assert_same, kinds
from support.guard_pages import guard_pages
from support.onnx_models import assert_matches, fed, oracle, parsed, run, saved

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


@pytest.fixture(params=["CpuRef", "CpuAcc"])
def backend(request):
    return request.param


@pytest.fixture
def little_unrolling(monkeypatch):
    monkeypatch.setattr("armnn.parsers.onnx.operators.loops.MAX_UNROLLED_OPERATORS", 100)


@pytest.mark.parametrize(("condition", "value"), [(True, 1), (False, 1), (False, -1)])
def test_nested_if_on_run_time_values(condition, value, tmp_path, backend):
    feeds = {"c": np.array(condition), "x": np.arange(4, dtype=np.float32) * value}
    assert_matches(parsed(IF, w=3.0), feeds, tmp_path, backend)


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
def test_loop_that_ends_by_count_or_condition(most, rng, tmp_path, backend):
    feeds = {"x": fed(3).draw(rng), "most": np.array(most)}
    assert_matches(parsed(WHILE, go=True, limit=100.0), feeds, tmp_path, backend)


@pytest.mark.parametrize(("trips", "is_unrolled"), [(0, False), (3, True), (30, False)])
def test_loop_that_collects(trips, is_unrolled, rng, tmp_path, little_unrolling, backend):
    path = saved(parsed(COLLECT, trips=trips), tmp_path)
    assert_matches(path, {"x": fed(3).draw(rng)}, tmp_path, backend)
    assert ("Scan" not in kinds(armnn.load(path))) == is_unrolled


def test_loop_over_sequences_with_growing_shapes(rng, tmp_path, backend):
    assert_matches(parsed(GROW, go=True, last=-1, front=0), {"x": fed(4, 3).draw(rng)}, tmp_path, backend)


@pytest.mark.parametrize("length", [4, 40])
def test_scan(length, rng, tmp_path, little_unrolling, backend):
    feeds = {"s": fed(2).draw(rng), "x": fed(2, length).draw(rng), "z": fed(length, 2).draw(rng)}
    assert_matches(parsed(SCAN, half=0.5), feeds, tmp_path, backend)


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


def variants_for(model, runs, tmp_path, backend):
    """Holds one network to ONNX Runtime over several runs, and says how many variants they made."""
    path = saved(model, tmp_path)
    with guard_pages():
        network = armnn.compile(armnn.load(path), [backend])
        at_first = len(network._variants.loaded)
        for feeds in runs:
            for actual, expected in zip(network.run(feeds).values(), oracle(path, feeds), strict=True):
                assert_same(actual, expected, 1e-4)
    return len(network._variants.loaded) - at_first


@pytest.mark.parametrize("other", ["Concat<axis = 0>(x, x)", "Tile(x, times)", "Unsqueeze(x, zero)"])
def test_branches_may_differ_in_shape(other, rng, tmp_path, backend):
    text = """g (bool c, float[3] x, int64[1] times) => (float[] y) {
        z = If(c) <then_branch = t () => (float[3] a) { a = Neg(x) }, else_branch = e () => (float[] b) { b = OTHER }>
        y = Relu(z) }"""
    runs = [{"c": np.array(c), "x": fed(3).draw(rng), "times": np.array([2])} for c in (True, False, True, False)]
    assert variants_for(parsed(text.replace("OTHER", other), zero=[0]), runs, tmp_path, backend) == 2


def test_a_loop_collects_as_often_as_an_input_says(rng, tmp_path, backend):
    model = parsed(COLLECT.replace("float[3] x", "float[3] x, int64 trips"))
    runs = [{"x": fed(3).draw(rng), "trips": np.array(trips)} for trips in (5, 70, 2, 1, 0, -3)]
    assert variants_for(model, runs[:3], tmp_path, backend) == 1
    variants_for(model, runs, tmp_path, backend)


def test_a_loop_collects_until_its_condition_fails(tmp_path, backend):
    text = """g (float[2] x) => (float[2] y, float[T, 2] all) {
        y, all = Loop("", go, x) <body = b (int64 i, bool c, float[2] v) => (bool more, float[2] next, float[2] seen) {
            next = Add(v, x)   seen = Neg(v)   total = ReduceSum<keepdims = 0>(next)   more = Less(total, limit) }> }"""
    runs = [{"x": np.array([step, step / 2], np.float32)} for step in (1, 5, 0.25)]
    assert variants_for(parsed(text, go=True, limit=50.0), runs, tmp_path, backend) == 1
    with pytest.raises(armnn.Error, match="limit of 100000 turns"):
        variants_for(parsed(text, go=True, limit=50.0), [runs[0], {"x": -runs[0]["x"]}], tmp_path, "CpuAcc")


def test_a_loop_may_grow_a_tensor_for_as_long_as_the_data_says(tmp_path, backend):
    text = """g (float[2] x, int64 most) => (float[N] y, float[T] all) {
        y, all = Loop(most, go, x) <body = b (int64 i, bool c, float[N] v) => (bool more, float[M] next, float total) {
            next = Concat<axis = 0>(v, x)   total = ReduceSum<keepdims = 0>(next)   more = Less(total, limit) }> }"""
    runs = [{"x": np.float32([1, x]), "most": np.array(most)} for x, most in ((2, 9), (0, 2), (20, 9), (2, 0), (2, 7))]
    assert variants_for(parsed(text, go=True, limit=10.0), runs, tmp_path, backend) == 4


def test_one_variant_scans_any_length(rng, tmp_path, backend):
    runs = [{"s": fed(2).draw(rng), "x": fed(2, n).draw(rng), "z": fed(n, 2).draw(rng)} for n in (7, 2, 100)]
    assert variants_for(parsed(SCAN, half=0.5), runs, tmp_path, backend) == 1


@pytest.mark.parametrize(("kind", "gates", "lengths"), [("RNN", 1, '""'), ("GRU", 3, "lengths"), ("LSTM", 4, '""')])
def test_one_variant_runs_a_recurrent_layer_at_any_length(kind, gates, lengths, rng, tmp_path, backend):
    text = f"""g (float[T, B, 3] x, int32[B] lengths) => (float[T, 2, B, 5] y, float[2, B, 5] h) {{
        y, h = {kind}<hidden_size = 5, direction = "bidirectional">(x, w, r, b, {lengths}) }}"""
    shapes = {"w": (2, 5 * gates, 3), "r": (2, 5 * gates, 5), "b": (2, 10 * gates)}
    model = parsed(text, **{name: rng.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()})
    runs = [
        {"x": fed(steps, batch, 3).draw(rng), "lengths": rng.integers(1, steps + 1, batch, np.int32)}
        for steps, batch in ((9, 2), (2, 3), (70, 17))
    ]
    assert variants_for(model, runs, tmp_path, backend) == 1


def test_a_sequence_of_no_steps_gives_no_outputs(rng, tmp_path, backend):
    text = "g (float[T, 1, 3] x) => (float[T, 1, 1, 2] y, float[1, 1, 2] h) { y, h = LSTM<hidden_size = 2>(x, w, r) }"
    model = parsed(text, w=fed(1, 8, 3).draw(rng), r=fed(1, 8, 2).draw(rng))
    variants_for(model, [{"x": fed(steps, 1, 3).draw(rng)} for steps in (0, 1)], tmp_path, backend)


def test_a_long_sequence_in_float16_is_rounded_once(rng, tmp_path, backend):
    text = "g (float16[300, 1, 3] x) => (float16[300, 1, 1, 8] y) { y = LSTM<hidden_size = 8>(x, w, r, b) }"
    shapes = {"w": (1, 32, 3), "r": (1, 32, 8), "b": (1, 64)}
    path = saved(parsed(text, **{k: rng.normal(0, 0.5, shape).astype("f2") for k, shape in shapes.items()}), tmp_path)
    feeds = {"x": fed(300, 1, 3).draw(rng).astype("f2")}
    assert np.mean(run(path, feeds, backend)["y"] == oracle(path, feeds)[0]) > 0.98


def test_a_long_sequence_is_saved_in_layers_that_arm_nn_has(rng, tmp_path):
    text = "g (float[70, 1, 3] x) => (float[70, 1, 1, 2] y) { y = RNN<hidden_size = 2>(x, w, r) }"
    path = saved(parsed(text, w=fed(1, 2, 3).draw(rng), r=fed(1, 2, 2).draw(rng) / 4), tmp_path)
    assert "Scan" in kinds(armnn.load(path))
    armnn.save(armnn.load(path), tmp_path / "rnn.armnn", target="23.08")
    feeds = {"x": fed(70, 1, 3).draw(rng)}
    assert_same(armnn.compile(armnn.load(tmp_path / "rnn.armnn")).run(feeds)["y"], oracle(path, feeds)[0])


def test_inner_layers_are_reported_after_the_layer_that_holds_them(tmp_path):
    text = """g (float[4] s, float[100, 4] x) => (float[4] y) {
        last = Scan(s, x) <num_scan_inputs = 1, body = b (float[4] v, float[4] a) => (float[4] next) {
            mixed = MatMul(v, w)   next = Add(mixed, a) }>
        y = Neg(last) }"""
    report = armnn.check(armnn.load(saved(parsed(text, w=np.eye(4, dtype="f4") + 1), tmp_path)), ["CpuAcc", "CpuRef"])
    rows = [(x.type, x.backend, x.holder, x.inputs, x.multiplies) for x in report.layers]
    assert rows == [
        ("Scan", "CpuAcc", None, (), 0),
        ("FullyConnected", "CpuAcc", 0, (0,), 1600),
        ("ElementwiseBinary", "CpuAcc", 0, (1, 0), 0),
        ("ElementwiseUnary", "CpuAcc", None, (0,), 0),
    ]
    assert [part.layer_count for part in report.partitions] == [4]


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
