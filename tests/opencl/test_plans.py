"""Rules, generated source and memory, for a device that is only described. None of this needs OpenCL."""

from dataclasses import replace

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.backends.opencl.device import Device
from armnn.core.backends.opencl.memory import share_memory
from armnn.core.backends.opencl.plan import LaunchList
from armnn.core.backends.views import Buffer
from armnn.core.graph import Graph, Origin
from armnn.core.layers import BinaryOperation, Builder, ElementwiseBinary
from support.armnn_cases import CASES, graphs_of
from support.graphs import build, graph_of, quantized, variable
from support.opencl_cases import backend_on

GPU = Device("Described", "GPU", 4, 256, 2**15, 2**20, has_float64=False, divides_exactly=False)
BYTES = quantized("i1", 0.1)


def launches(graph, device=GPU):
    plan = LaunchList(backend_on(device).rewrite(graph), device)
    return [launch for stage in plan.stages for launch in stage.launches]


@pytest.mark.parametrize(
    ("layer", "inputs", "reason"),
    [
        (layers.Activation.clamp(0), [variable((2,), np.float64)], "a tensor is float64, but tensors must not be"),
        (layers.Activation.clamp(0), [variable((2,), quantized("i8", 1))], "or quantized in 64 bits"),
        (layers.Activation.clamp(0), [variable((2**18 + 1,))], "takes 1048580 bytes and that buffer holds 1048576"),
        (ElementwiseBinary(BinaryOperation.POWER), [variable((2,), BYTES)] * 2, "Power and Atan2 take floats"),
        (layers.TransposeConvolution2d(), [variable((1, 1, 1, 1))] * 2, "weights and bias must be constant"),
        (layers.Convolution2d(stride=(2**30 + 1, 1)), [variable((1, 1, 1, 1))] * 2, "one is 1073741825, but strides"),
        (layers.TopK(1, 0), [variable((2,))], "there is no kernel for TopK"),
    ],
)
def test_what_it_refuses_goes_to_the_next_backend(layer, inputs, reason):
    graph = graph_of(list(dict.fromkeys(inputs)), build.add(layer, *inputs))
    (report,) = armnn.check(graph, [backend_on(GPU), "CpuRef"]).layers
    assert report.backend == "CpuRef"
    assert reason in " ".join(report.reasons["GpuAcc"])


def test_whatever_the_rules_accept_can_be_planned(rng):
    rules, kinds = backend_on(GPU).rules, set()
    for graph in (
        graph for case in CASES for graph in graphs_of(case, rng, ["float16", "int8", "int32", "bool"]).values()
    ):
        if not any(rules.reasons(node) for node in graph.nodes):
            assert all(launch.items > 0 for launch in launches(graph))
            kinds.update(type(node.layer) for node in graph.nodes)
    assert kinds >= set(rules.kernels)


def test_layers_that_differ_only_in_their_numbers_share_a_kernel(cases):
    x = cases.input((2, 5, 8), BYTES)
    for start in range(2):
        y = cases.add(layers.Slice((start, 0, 0), (1, 5, 8), (1, 1, 1)), x)
        cases.add(layers.Activation.clamp(start, 6), cases.weighted(layers.FullyConnected(), y, (8, 8), "int8"))
    first, second = launches(cases.graph)
    assert first.source == second.source


def test_no_name_gets_into_the_source():
    x, named = variable((4, 9)), Builder(Origin("layer_name", ("OPERATOR_NAME",)))
    y = named.add(layers.Gather(0), named.add(layers.Softmax(1), x), indices := variable((2,), np.int32))
    graph = Graph({"input_name": x, "index_name": indices}, {"output_name": y}, source="file_name")
    source = "".join(launch.source for launch in launches(graph))
    assert "exp(" in source
    assert "_name" not in source.casefold()


@pytest.mark.parametrize(("limits", "team"), [({}, 256), ({"max_group_size": 100}, 64), ({"local_bytes": 512}, 32)])
def test_a_team_fits_the_work_group_and_its_local_memory(limits, team):
    x = variable((10_000,))
    (launch,) = launches(graph_of(x, build.reduce(layers.ReduceOperation.SUM, x, [0])), replace(GPU, **limits))
    assert launch.team == team
    assert f"local float totals[{team}]" in launch.source


def test_buffers_share_memory_only_if_they_are_never_alive_together(rng):
    buffers = [Buffer(int(nbytes)) for nbytes in rng.integers(1, 1000, 200)]
    constant = Buffer(4, np.zeros(1, np.float32))
    uses = [[buffer, constant, *rng.choice(buffers[max(0, i - 4) : i + 1], 2)] for i, buffer in enumerate(buffers)]
    homes = share_memory(uses)
    occupants = {}
    for step, (_, _, *read) in enumerate(uses):
        occupants[homes[buffers[step]]] = buffers[step]
        assert all(occupants[homes[buffer]] is buffer for buffer in read)
    assert all(homes[buffer].nbytes >= buffer.nbytes for buffer in buffers)
    assert homes[constant] is constant and constant not in occupants
    assert len(occupants) <= 5
