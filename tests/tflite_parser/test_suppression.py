import numpy as np
import pytest

import armnn
from support.tflite_models import Subgraph, applying, network_runs, tensor


def suppressing(count, limit, *parameters):
    """A parameter that is a tensor becomes an input."""
    fed = [parameter for parameter in parameters if not isinstance(parameter, float)]
    graph = Subgraph([tensor((count, 4)), tensor((count,)), *fed])
    is_soft = len(parameters) == 3
    outputs = [tensor((), np.int32), *[tensor()] * is_soft, tensor((), np.int32)]
    kind = "NON_MAX_SUPPRESSION_V5" if is_soft else "NON_MAX_SUPPRESSION_V4"
    graph.add(kind, *graph.inputs[:2], limit, *parameters, into=outputs)
    return graph


def scored_boxes(rng, count):
    """Their corners come in any order."""
    return [rng.random((count, 4), np.float32), rng.random(count, np.float32)]


@pytest.mark.parametrize("sigma", [(), (0.0,), (0.3,)])
@pytest.mark.parametrize(("limit", "threshold"), [(5, 0.2), (60, 0.2), (5, 2.0)])
def test_outputs_are_padded_to_the_limit(limit, threshold, sigma, agrees, rng):
    agrees(suppressing(40, limit, 0.4, threshold, *sigma), [scored_boxes(rng, 40) for _ in range(2)])


def test_thresholds_may_come_at_run_time_and_one_that_is_just_met_drops_the_box(agrees):
    boxes, scores = np.float32([[0, 0, 1, 1], [0, 0, 1, 2], [5, 5, 6, 6]]), np.float32([0.9, 0.8, 0.25])
    runs = [[boxes, scores, *map(np.asarray, np.float32(pair))] for pair in ((0.5, 0.25), (0.6, 0.2))]
    graph = agrees(suppressing(3, 3, tensor(), tensor()), runs)
    assert [count for _, count in network_runs(graph, runs, "CpuRef")] == [1, 3]


@pytest.mark.parametrize(("count", "limit"), [(0, 3), (4, 0)])
def test_nothing_to_choose(count, limit, load, rng):
    ((indices, found),) = network_runs(load(suppressing(count, limit, 0.5, 0.0)), [scored_boxes(rng, count)], "CpuRef")
    assert (indices.tolist(), found) == ([0] * limit, 0)


def test_the_advice_to_cut_names_what_the_refused_operator_reads(load):
    graph = applying("ABS", into=tensor(name="sizes"))
    graph.add("Mystery", graph.outputs[0], into=tensor((1, 2), np.int64, name="places"))
    with pytest.raises(armnn.Error, match=r"cut the model with --outputs sizes \(at 'places'\)"):
        armnn.compile(load(graph))
    assert armnn.check(load(graph, outputs=["sizes"])).supported
