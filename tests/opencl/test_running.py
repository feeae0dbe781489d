"""Whole networks on a device: the border, the profile, other backends, and faults."""

import itertools
import multiprocessing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.graph import Graph, State
from armnn.core.layers import Activation, BinaryOperation, ElementwiseBinary
from armnn.core.tensor import FLOAT32, FLOAT64, Encoding
from support.commands import armnn_check, armnn_run, perceptron
from support.graphs import assert_same, build, constant, graph_of, quantized, random_inputs, recurrence, run, variable
from support.opencl_cases import backend_on
from support.random_graphs import random_graph

BACKENDS = ("GpuAcc", "TosaRef", "CpuAcc", "CpuRef")
COPY, LAUNCH, WAIT = ("enqueue_copy", False), ("enqueue_nd_range_kernel", None), ("wait_for_events", None)


@pytest.fixture
def small(cases):
    y = cases.weighted(layers.FullyConnected(), cases.input((2, 8)), (4, 8), "float32")
    cases.add(layers.Reduce(layers.ReduceOperation.SUM, (0,)), cases.add(Activation.clamp(0), y))
    return cases


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_random_graphs(either, rng, dtype):
    candidates = (random_graph(seed, dtype, steps=10) for seed in rng.integers(10_000, size=5).tolist())
    graph = next(graph for graph in candidates if armnn.check(graph, ["GpuAcc"]).supported)
    inputs = random_inputs(graph, rng)
    for actual, expected in zip(run(graph, inputs, backend_on(either)), run(graph, inputs, "CpuRef"), strict=True):
        assert_same(actual, expected, tolerance=1e-4)


@pytest.mark.parametrize("name", ["resnet8_cifar10_float32.tflite", "ds_cnn_kws_int8.tflite"])
def test_real_models(device, models, rng, name):
    graph = armnn.load(models / name)
    inputs = random_inputs(graph, rng)
    assert_same(*run(graph, inputs, "GpuAcc"), *run(graph, inputs, "CpuRef"), tolerance=1e-4)


def test_the_report_names_the_device_and_counts_the_copies(device, small):
    report = armnn.check(small.graph, ["GpuAcc"])
    assert device.name in report.backends[0].description
    assert [part.copied_bytes for part in report.partitions] == [2 * 8 * 4 + 4 * 4]
    (backend,) = armnn.check(small.graph, ["GpuAcc"], device="no such thing").backends
    assert f"0: {device}" in backend.why_unavailable


def test_the_commands_name_the_device_and_show_the_copies(device, tmp_path):
    words = perceptron([4, 3], tmp_path / "model.onnx"), "-c", "GpuAcc", "--device", device.name
    checked, ran = armnn_check(*words).stdout, armnn_run(*words, "--profile").stdout
    assert device.name in checked and "28 bytes a run" in checked
    assert device.name in ran and "CopyToDevice" in ran and "CopyFromDevice" in ran


def test_the_profile_shows_copies_and_kernels(device, small):
    (profile,) = small.check(device).profile(small.feeds)
    first, product, _, last = profile.timings
    kernels = ["CopyToDevice", "FullyConnected + Activation", "Reduce", "CopyFromDevice"]
    assert [timing.kernel for timing in profile.timings] == kernels
    assert (first.moved_bytes, product.multiplies, last.moved_bytes) == (64, 64, 16)
    assert product.seconds > 0


@pytest.fixture
def calls(device, monkeypatch):
    """The driver's copies, launches and waits from here on, and whether each was told to block."""
    import pyopencl

    seen = []

    def watched(name, function, *arguments, **options):
        seen.append((name, options.get("is_blocking")))
        return function(*arguments, **options)

    for name, _ in (COPY, LAUNCH, WAIT):
        monkeypatch.setattr(pyopencl, name, partial(watched, name, getattr(pyopencl, name)))
    return seen


def test_compiling_launches_each_kernel_so_that_the_driver_finishes_building(small, calls):
    armnn.compile(small.graph, ["GpuAcc"])
    assert calls == [LAUNCH, LAUNCH, WAIT]


def test_a_run_copies_only_at_the_border_and_waits_once(device, small, calls):
    network = small.check(device)
    calls.clear()
    network.run(small.feeds)
    assert calls == [COPY, LAUNCH, LAUNCH, COPY, WAIT]


def test_a_program_is_built_once(device, small, monkeypatch):
    small.check(device)
    monkeypatch.delattr("pyopencl.Program")
    small.check(device)


def test_each_node_of_the_plan_runs_alone(device, small):
    comparison = armnn.compare(small.graph, small.feeds, ["GpuAcc"])
    assert [layer.backend for layer in comparison.layers] == ["GpuAcc", "GpuAcc"]
    assert comparison.first_bad is None


@pytest.mark.parametrize("mode", ["fp16_turbo_mode", "bf16_turbo_mode"])
def test_turbo_modes(device, small, mode):
    (actual,) = armnn.compile(small.graph, ["GpuAcc"], **{mode: True}).run(small.feeds).values()
    (narrow,) = armnn.compile(small.graph, ["CpuRef"], **{mode: True}).run(small.feeds).values()
    assert_same(actual, narrow, tolerance=1e-3)
    assert not np.array_equal(actual, *run(small.graph, small.feeds, "CpuRef"))


def test_state_views_and_empty_tensors_cross_the_border(device):
    x, total, nothing = variable((2, 3)), variable((2, 3)), variable((0, 3))
    update = build.binary(BinaryOperation.ADD, total, x)
    outputs = {"row": build.slice(update, {0: slice(1, 2)}), "flat": build.reshape(x, (6,)), "none": nothing}
    outputs["padded"] = build.add(layers.Pad(((1, 0), (0, 0)), 5), nothing)
    graph = Graph({"x": x, "nothing": nothing}, outputs, [State(total, np.zeros((2, 3), np.float32), update)])
    network, feeds = armnn.compile(graph, ["GpuAcc"]), {"x": np.float32([[1, 2, 3], [4, 5, 6]])}
    first, second = (network.run(feeds | {"nothing": np.zeros((0, 3), np.float32)}) for _ in range(2))
    assert (first["row"].tolist(), second["row"].tolist()) == ([[4, 5, 6]], [[8, 10, 12]])
    assert (second["flat"].tolist(), second["padded"].tolist()) == ([1, 2, 3, 4, 5, 6], [[5, 5, 5]])


@pytest.mark.parametrize("order", list(itertools.permutations(BACKENDS)), ids="-".join)
def test_any_order_of_the_backends(device, order):
    """GpuAcc and TosaRef have no TopK and no float64, TosaRef no FloorDiv of floats, GpuAcc no Power of bytes."""
    x = variable((2, 4))
    best = build.add(layers.TopK(2, 1), build.binary(BinaryOperation.ADD, x, constant([5, 7, 6, 8])))
    wide = build.binary(BinaryOperation.MUL, build.convert(best, Encoding(FLOAT64)), 3)
    halved = build.binary(BinaryOperation.FLOOR_DIV, build.convert(wide, Encoding(FLOAT32)), 2)
    stored, two = (build.convert(each, quantized("u1", 1, 10)) for each in (halved, constant([2])))
    squared = build.add(ElementwiseBinary(BinaryOperation.POWER), stored, two, into=quantized("u1", 4))
    network = armnn.compile(graph_of(x, build.convert(squared, Encoding(FLOAT32))), order)
    assert network.run({"0": np.float32([[1, 2, 3, 4], [9, 0, 0, 0]])})["0"].tolist() == [[324, 168], [440, 144]]
    first = next(backend.name for backend in network.report.backends if not backend.why_unavailable)
    assert network.report.layers[0].backend == first
    assert len(network.report.partitions) > 2 or first.startswith("Cpu")


def test_working_memory_beyond_the_largest_buffer_is_refused(device):
    x = variable((1000,), quantized("u1", 0.1))
    backend = backend_on(replace(device, max_buffer_bytes=2000))
    with pytest.raises(armnn.Error, match=r"bytes of working memory, but the largest buffer of .* holds 2000"):
        armnn.compile(graph_of(x, build.add(layers.Softmax(0), x)), [backend])


def test_a_failed_build_is_one_line(device, small, monkeypatch):
    monkeypatch.setattr("armnn.core.backends.opencl.program.PRELUDE", "#error out of registers\n")
    with pytest.raises(armnn.Error, match=r"driver reports clBuildProgram failed.*out of registers") as refusal:
        armnn.compile(small.graph, ["GpuAcc"])
    assert "\n" not in str(refusal.value)


def test_a_failed_allocation_is_one_line(device, small, monkeypatch):
    """Every driver refuses an empty buffer, but some would try to fill a vast one."""
    import pyopencl

    allocate = pyopencl.Buffer
    monkeypatch.setattr(
        pyopencl, "Buffer", lambda context, *_, **__: allocate(context, pyopencl.mem_flags.READ_WRITE, 0)
    )
    with pytest.raises(armnn.Error, match=r"^the OpenCL driver reports .*INVALID_BUFFER_SIZE; try another device"):
        armnn.compile(small.graph, ["GpuAcc"])


def test_the_log_of_a_build_that_succeeds_is_not_shown(device, small, monkeypatch, recwarn):
    import pyopencl

    monkeypatch.setattr("armnn.core.backends.opencl.program.PRELUDE", "// Not built before.\n")
    build_program = pyopencl.Program.build

    def build_with_log(*arguments):
        pyopencl.compiler_output("Device build done")
        return build_program(*arguments)

    monkeypatch.setattr(pyopencl.Program, "build", build_with_log)
    armnn.compile(small.graph, ["GpuAcc"])
    assert not [warning for warning in recwarn if warning.category is pyopencl.CompilerWarning]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_is_refused_rather_than_left_waiting(device, small):
    network = small.check(device)

    def in_child():
        with pytest.raises(armnn.Error, match="does not survive a fork"):
            network.run(small.feeds)
        small.verify(armnn.compile(small.graph, ["GpuAcc", "CpuRef"]).run(small.feeds))

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_scan_is_unrolled_unless_it_is_too_long(rng, device):
    graph = recurrence(rng, 5)
    inputs = random_inputs(graph, rng)
    for actual, expected in zip(run(graph, inputs, "GpuAcc"), run(graph, inputs, "CpuRef"), strict=True):
        assert_same(actual, expected)
    with pytest.raises(armnn.Error, match="5000 steps need a loop"):
        armnn.compile(recurrence(rng, 5000), ["GpuAcc"])
