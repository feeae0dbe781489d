"""All that programs do with an interpreter."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from armnn.delegate import collector, partition
from support.delegated import ADD, agreed_report, chain, interpreter_with, invoked, left, litert
from support.tflite_cases import CASES
from support.tflite_models import Subgraph, assert_runs_agree, model_of, packed, tensor, with_signatures


@pytest.fixture
def compiled(monkeypatch):
    """The thread count and a weak reference for each network that is made."""
    networks = []

    def compile_and_note(graph, settings):
        network = armnn.Network(graph, settings)
        networks.append((settings.threads, weakref.ref(network)))
        return network

    monkeypatch.setattr(partition, "Network", compile_and_note)
    return networks


def test_arm_nn_s_script_needs_one_changed_line(tmp_path, floats, capsys):
    (path := tmp_path / "model.tflite").write_bytes(packed(chain("TANH")))
    delegate = armnn.load_delegate(
        library="libarmnnDelegate.so", options={"backends": "CpuAcc,CpuRef", "logging-severity": "info"}
    )
    interpreter = litert.Interpreter(model_path=str(path), experimental_delegates=[delegate])
    path.unlink()
    for x in (floats(2, 3), floats(7, 3)):
        np.testing.assert_allclose(invoked(interpreter, x)[0], np.tanh(x), atol=1e-6)
    assert capsys.readouterr().err == "Info: subgraph 0: Arm NN takes 1 of 1 operators, in 1 partition.\n"


def test_shapes_that_come_back_are_not_compiled_again(compiled, floats):
    agreed_report(chain("NEG"), [[floats(rows, 3)] for rows in (2, 5, 2, 5, 0)], "CpuRef")
    assert len(compiled) == 3


def test_only_the_latest_shapes_are_kept(compiled, floats):
    interpreter = interpreter_with(chain("NEG"), armnn.load_delegate(options={"backends": "CpuRef"}))
    for rows in range(1, 10):
        invoked(interpreter, floats(rows, 3))
    assert sum(network() is not None for _, network in compiled) == partition.KEPT_VERSIONS


def test_resizing_works_beside_xnnpack(monkeypatch, floats):
    monkeypatch.delitem(armnn.parsers.tflite.operator.HANDLERS, "LOGISTIC")
    runs = [[floats(rows, 3)] for rows in (2, 5, 2)]
    assert left(agreed_report(chain("NEG", "LOGISTIC", "ABS"), runs, kernels="AUTO")) == ["LOGISTIC"]


def test_each_signature_runs_its_own_subgraph(floats):
    def adding(number):
        graph = Subgraph([x := tensor((2, 3))])
        graph.add("ADD", x, number, options=ADD)
        return graph

    delegate = armnn.load_delegate()
    model = with_signatures(one=adding(1.0), two=adding(2.0), negated=chain("NEG"), absolute=chain("ABS"))
    interpreter = interpreter_with(model, delegate)
    for x in (floats(2, 3), floats(4, 3)):
        for name, expected in {"absolute": abs(x), "two": x + 2, "negated": -x, "one": x + 1}.items():
            np.testing.assert_array_equal(interpreter.get_signature_runner(name)(x0=x)["y0"], expected)
    assert str(delegate.report(interpreter)) == "Arm NN takes 4 of 4 operators, in 4 partitions."


def test_variable_tensors_last_until_they_are_reset(rng):
    content, runs = next(case for case in CASES if case.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM").built("float32", rng)

    def outputs(interpreter):
        before = [invoked(interpreter, *arrays) for arrays in runs]
        interpreter.reset_all_variables()
        return [*before, invoked(interpreter, *runs[1])]

    delegate = armnn.load_delegate(options={"disable-tflite-runtime-fallback": "true"})
    actual = outputs(interpreter_with(content, delegate))
    assert_runs_agree(actual, outputs(interpreter_with(content)))
    assert not np.allclose(actual[1][0], actual[-1][0]), "the state must matter"


def handle(graph):
    options = schema.VarHandleOptionsT("", "total")
    return graph.add("VAR_HANDLE", options=options, into=tensor(type=schema.TensorType.RESOURCE))


def running_total(kind, initializer):
    """Adds a function of its input's sum to a resource variable, and gives the variable."""
    graph = Subgraph([x := tensor((3,))])
    graph.add("CALL_ONCE", options=schema.CallOnceOptionsT(initializer), into=[])
    before = graph.add("READ_VARIABLE", variable := handle(graph), into=tensor((1,)))
    step = graph.add(kind, graph.add("SUM", x, [0], options=schema.ReducerOptionsT(True)), into=tensor((1,)))
    graph.add("ASSIGN_VARIABLE", variable, graph.add("ADD", before, step, options=ADD), into=[])
    return graph


def starting_at_ten():
    graph = Subgraph()
    graph.add("ASSIGN_VARIABLE", handle(graph), [10.0], into=[])
    return graph.giving()


def test_a_resource_variable_is_taken_with_its_whole_model_and_outlasts_a_resize(floats):
    runs = [[floats(size)] for size in (3, 3, 5, 3)]
    report = agreed_report(model_of(running_total("NEG", 1), starting_at_ten()), runs)
    assert (left(report), report.partition_count) == ([], 1)


def test_a_resource_variable_is_left_if_anything_else_is(without_sin, floats):
    report = agreed_report(model_of(running_total("SIN", 1), starting_at_ten()), [[floats(3)] for _ in range(3)])
    assert left(report) == ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "SIN", "ASSIGN_VARIABLE"]


def test_signatures_share_a_resource_variable():
    model = with_signatures(down=running_total("NEG", 2), up=running_total("ABS", 2), start=starting_at_ten())
    del model.signatureDefs[2]
    interpreter = interpreter_with(model, armnn.load_delegate())
    x = np.ones(3, np.float32)
    totals = [interpreter.get_signature_runner(name)(x0=x)["y0"].item() for name in ("up", "up", "down")]
    assert totals == [13, 16, 13]


def test_views_of_the_tensors_are_read_and_written():
    interpreter = interpreter_with(chain("NEG"), armnn.load_delegate())
    interpreter.allocate_tensors()
    for value in (1, 2):
        interpreter.tensor(0)().fill(value)
        interpreter.invoke()
        assert (interpreter.tensor(1)() == -value).all()


def test_threads_share_a_delegate():
    delegate = armnn.load_delegate(options={"number-of-threads": 2})

    def work(number):
        kind, function = [("NEG", np.negative), ("ABS", np.abs)][number % 2]
        interpreter = interpreter_with(chain(kind), delegate)
        inputs = np.random.default_rng(number).normal(size=(30, 2, 3)).astype(np.float32)
        return all((invoked(interpreter, x)[0] == function(x)).all() for x in inputs)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


@pytest.mark.parametrize(("option", "argument", "threads"), [("2", 3, 2), ("0", 3, 3), ("0", None, None)])
def test_the_interpreter_s_threads_are_the_default(compiled, option, argument, threads):
    delegate = armnn.load_delegate(options={"backends": "CpuRef", "number-of-threads": option})
    interpreter_with(chain("NEG"), delegate, num_threads=argument).allocate_tensors()
    assert [count for count, _ in compiled] == [threads]


def test_an_interpreter_s_partitions_go_with_it(compiled, floats):
    delegate = armnn.load_delegate()
    interpreter = interpreter_with(chain("NEG"), delegate)
    invoked(interpreter, floats(2, 3))
    ((_, network),) = compiled
    gc.disable()
    try:
        assert network() is not None
        del interpreter
        assert network() is None
    finally:
        gc.enable()


def test_dropped_interpreters_do_not_pile_up_their_models(monkeypatch, floats):
    monkeypatch.setattr(collector, "MAX_GARBAGE_BYTES", 2**10)
    graph = Subgraph([x := tensor((512,))])
    graph.add("NEG", graph.add("ADD", x, floats(512), options=ADD))
    first, second = packed(graph), packed(graph)
    references = sys.getrefcount(first)
    gc.disable()
    try:
        interpreter_with(first, armnn.load_delegate()).allocate_tensors()
        interpreter_with(second, armnn.load_delegate()).allocate_tensors()
        remaining = sys.getrefcount(first)
    finally:
        gc.enable()
    assert remaining == references


def test_an_interpreter_needs_no_other_reference_to_its_delegate(floats):
    delegates = [armnn.load_delegate()]
    interpreter = litert.Interpreter(model_content=packed(chain("NEG")), experimental_delegates=delegates)
    delegates.clear()
    gc.collect()
    np.testing.assert_array_equal(invoked(interpreter, x := floats(4, 3))[0], -x)


def test_the_delegate_is_imported_on_demand_and_python_exits_cleanly(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(packed(chain("NEG")))
    script = f"""
import sys, armnn
assert "armnn.delegate" not in sys.modules
from {litert.__name__} import Interpreter
interpreter = Interpreter({str(path)!r}, experimental_delegates=[armnn.load_delegate()])
interpreter.cycle = interpreter
interpreter.allocate_tensors()
interpreter.invoke()
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_a_real_model_gives_the_bytes_of_a_network(models, rng):
    path = models / "ds_cnn_kws_int8.tflite"
    network = armnn.compile(armnn.load(path), ["CpuAcc"])
    ((name, info),) = network.inputs.items()
    x = rng.integers(-128, 128, info.shape, np.int8)
    delegate = armnn.load_delegate(options={"disable-tflite-runtime-fallback": True})
    actual = invoked(litert.Interpreter(str(path), experimental_delegates=[delegate]), x)
    np.testing.assert_array_equal(actual, list(network.run({name: x}).values()))
