import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.graphs import quantized, random_array
from support.tflite_cases import CASES
from support.tflite_models import Subgraph, assert_runs_agree, constant, litert_runs, model_of, network_runs, tensor

ADD = schema.AddOptionsT()


def resource():
    return tensor(type=schema.TensorType.RESOURCE)


def handle(graph, name="total"):
    return graph.add("VAR_HANDLE", options=schema.VarHandleOptionsT("", name), into=resource())


def read(graph, variable, shape=(3,), encoding=np.float32):
    return graph.add("READ_VARIABLE", variable, into=tensor(shape, encoding))


def assign(graph, variable, value):
    graph.add("ASSIGN_VARIABLE", variable, value, into=[])


def accumulate(graph, variable, x):
    assign(graph, variable, graph.add("ADD", read(graph, variable), x, options=ADD))


def initialized(*inputs, **values):
    """The start of a main subgraph, and the subgraph 1 that gives the variables their first values."""
    main, first = Subgraph(list(inputs)), Subgraph()
    main.add("CALL_ONCE", options=schema.CallOnceOptionsT(1), into=[])
    for name, value in (values or {"total": [1.0, 2, 3]}).items():
        assign(first, handle(first, name), value)
    return main, first.giving()


def running_total():
    main, first = initialized(x := tensor((3,)))
    before = read(main, variable := handle(main))
    accumulate(main, variable, x)
    return model_of(main.giving(before, read(main, variable)), first)


def test_variable_lasts_from_run_to_run(agrees, floats):
    agrees(running_total(), [[floats(3)] for _ in range(4)])


def test_reset_goes_back_to_the_first_value(load):
    network = armnn.compile(load(running_total()))

    def before():
        return next(iter(network.run({"t0": np.ones(3, np.float32)}).values())).tolist()

    assert [before(), before()] == [[1, 2, 3], [2, 3, 4]]
    network.reset()
    assert before() == [1, 2, 3]


def test_variable_that_feeds_only_another_variable_is_kept(agrees, floats):
    main, first = initialized(x := tensor((3,)), newer=[0.0, 0, 0], older=[7.0, 8, 9])
    newer, older = handle(main, "newer"), handle(main, "older")
    delayed = read(main, older)
    assign(main, older, read(main, newer))
    assign(main, newer, x)
    agrees(model_of(main.giving(delayed), first), [[floats(3)] for _ in range(4)])


def test_quantized_window_slides_over_a_stream(agrees, rng):
    encoding = quantized(np.int8, 0.1, -5)
    main, first = initialized(x := tensor((1,), encoding), window=constant([-5, -5, -5], encoding))
    window = handle(main, "window")
    joined = main.add("CONCATENATION", read(main, window, (3,), encoding), x, options=schema.ConcatenationOptionsT())
    assign(main, window, main.add("SLICE", joined, [1], [3]))
    runs = [[random_array(rng, armnn.TensorInfo((1,), encoding.dtype))] for _ in range(5)]
    agrees(model_of(main.giving(joined), first), runs)


def test_variable_that_no_run_changes_is_a_constant(agrees, floats):
    main, first = initialized(x := tensor((3,)))
    main.add("ADD", x, read(main, handle(main)), options=ADD)
    assert not agrees(model_of(main, first), [[floats(3)], [floats(3)]]).states


def test_one_branch_changes_a_variable(agrees, floats):
    main, first = initialized(condition := tensor((1,), bool), x := tensor((3,)))
    main.add("IF", condition, x, options=schema.IfOptionsT(2, 3), into=tensor((3,)))
    read(main, handle(main))
    adding, idle = Subgraph([tensor((3,))]), Subgraph([tensor((3,))])
    accumulate(adding, handle(adding), adding.inputs[0])
    branches = (branch.giving(branch.add("NEG", branch.inputs[0])) for branch in (adding, idle))
    agrees(model_of(main, first, *branches), [[np.array([holds]), floats(3)] for holds in (True, False, True)])


def test_loop_changes_a_variable(agrees):
    main, first = initialized(turns := tensor((), np.int32))
    main.add("WHILE", turns, options=schema.WhileOptionsT(2, 3))
    read(main, handle(main))
    test, body = Subgraph([tensor((), np.int32)]), Subgraph([tensor((), np.int32)])
    test.add("GREATER", test.inputs[0], 0, into=tensor((), bool))
    accumulate(body, handle(body), [0.5, 1, 2])
    body.add("ADD", body.inputs[0], -1, options=ADD)
    agrees(model_of(main, first, test, body), [[np.array(turns, np.int32)] for turns in (2, 0, 5)])


def test_variable_without_a_first_value_is_reported(load):
    graph = Subgraph()
    read(graph, handle(graph))
    with pytest.raises(armnn.Error, match="READ_VARIABLE: a variable may be read before it has a value"):
        armnn.compile(load(graph))


def test_recurrent_state_follows_a_larger_batch(load, rng, floats):
    content, _ = next(case for case in CASES if case.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM").built("float32", rng)
    runs = [floats(4, 5, 4) for _ in range(2)]
    halves = [litert_runs(content, [[x[rows]] for x in runs]) for rows in (slice(2), slice(2, 4))]
    expected = [[np.concatenate([first, second])] for (first,), (second,) in zip(*halves, strict=True)]
    assert_runs_agree(network_runs(load(content, {"t0": (4, 5, 4)}), [[x] for x in runs], "CpuRef"), expected)
