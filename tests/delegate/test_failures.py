"""Nothing that goes wrong in our code passes for success, or crashes."""

import ctypes
import signal

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from armnn.delegate import recognition, structures
from armnn.delegate.callbacks import native_callback
from support.delegated import ADD, chain, interpreter_with, invoked
from support.tflite_cases import CASES
from support.tflite_models import Subgraph, assert_runs_agree, tensor


@pytest.fixture
def after_each_run(monkeypatch):
    """A list of functions, one of which is called at the end of each run of a network."""
    actions, run = [], armnn.Network.run_in_place

    def run_and_act(network, inputs, outputs):
        run(network, inputs, outputs)
        if actions:
            actions.pop(0)()

    monkeypatch.setattr(armnn.Network, "run_in_place", run_and_act)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores Ctrl-C.
    yield actions
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def recurrent(rng):
    """An interpreter with state, its inputs for three runs, and the right outputs."""
    content, runs = next(case for case in CASES if case.kind == "RNN").built("float32", rng)
    alone = interpreter_with(content)
    return interpreter_with(content, armnn.load_delegate()), runs, [invoked(alone, *arrays) for arrays in runs]


def fail():
    raise ZeroDivisionError("100%s wrong")


def test_a_refused_input_fails_invoke_and_clears_the_outputs(floats):
    graph = Subgraph([index := tensor((1,), np.int32)])
    graph.add("GATHER", [5.0, 6, 7], index, options=schema.GatherOptionsT(), into=tensor(name="picked"))
    interpreter = interpreter_with(graph, armnn.load_delegate())
    assert invoked(interpreter, np.int32([1]))[0] == 6
    with pytest.raises(RuntimeError, match=r"Arm NN: .*picked.*\b9\b"):
        invoked(interpreter, np.int32([9]))
    assert interpreter.get_tensor(interpreter.get_output_details()[0]["index"]) == 0
    assert invoked(interpreter, np.int32([2]))[0] == 7


def test_any_exception_fails_invoke_and_leaves_the_state_alone(after_each_run, recurrent):
    interpreter, runs, expected = recurrent
    first = invoked(interpreter, *runs[0])
    after_each_run.append(fail)
    with pytest.raises(RuntimeError, match="Arm NN: ZeroDivisionError: 100%s wrong"):
        invoked(interpreter, *runs[2])
    assert_runs_agree([first, invoked(interpreter, *runs[1])], expected[:2])


def test_ctrl_c_is_heard_when_the_run_is_complete(after_each_run, recurrent):
    interpreter, runs, expected = recurrent
    after_each_run.append(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        invoked(interpreter, *runs[0])
    first = [interpreter.get_tensor(interpreter.get_output_details()[0]["index"])]
    assert_runs_agree([first, invoked(interpreter, *runs[1])], expected[:2])


def test_a_second_ctrl_c_ends_the_run(after_each_run, floats):
    after_each_run += [lambda: signal.raise_signal(signal.SIGINT)] * 2
    with pytest.raises(RuntimeError, match="failed to invoke"):
        invoked(interpreter_with(chain("NEG"), armnn.load_delegate()), floats(2, 3))


def test_an_exception_that_no_try_can_catch_is_kept():
    calls = []
    address = native_callback(lambda: "cannot be entered", rescue=lambda *arguments: calls.append(arguments) or 0)
    with pytest.raises(TypeError, match="takes 0 positional arguments"):
        ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(address)(3, 2**63)
    assert calls == [(3, 2**63)]


def test_shapes_that_do_not_fit_fail_allocate_tensors(floats):
    graph = Subgraph([x := tensor((2, 3))])
    graph.add("ADD", x, floats(3), options=ADD, into=tensor(name="sum"))
    interpreter = interpreter_with(graph, armnn.load_delegate())
    with pytest.raises(RuntimeError, match=r"Arm NN: model_content: operator 0 \(ADD 'sum'\): .*\[2, 4\]"):
        invoked(interpreter, floats(2, 4))
    assert invoked(interpreter, floats(5, 3))[0].shape == (5, 3)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        *(("TfLiteContext", field) for field in ("tensors_size", "tensors", "impl_")),
        *(("TfLiteTensor", field) for field in ("type", "data", "dims", "bytes", "name", "dims_signature")),
        ("TfLiteNode", "outputs"),
    ],
)
def test_a_litert_with_other_structures_is_refused(monkeypatch, floats, name, place):
    """One more field in our mirror is as one fewer in LiteRT."""
    fields = list(getattr(structures, name)._fields_)
    fields.insert([field for field, _ in fields].index(place), ("extra", ctypes.c_void_p))
    monkeypatch.setattr(recognition, name, type(name, (ctypes.Structure,), {"_fields_": fields}))
    graph = Subgraph([x := tensor((2, 3))])
    graph.add("ADD", x, floats(3), options=ADD)
    with pytest.raises(armnn.Error, match="structures are not those that the delegate knows"):
        interpreter_with(graph, armnn.load_delegate())


def test_a_delegate_is_of_use_only_to_an_interpreter():
    delegate = armnn.load_delegate()
    with pytest.raises(armnn.Error, match="give the delegate to an Interpreter"):
        delegate._get_native_delegate_pointer()
    with pytest.raises(armnn.Error, match="not among the experimental_delegates"):
        delegate.report(interpreter_with(chain("NEG")))
