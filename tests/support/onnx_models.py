"""ONNX models that tests build, and holding their outputs to ONNX Runtime's."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import armnn
from support.graphs import assert_same

BACKENDS = ["CpuRef"]
"""Each is held to ONNX Runtime alone, with no other to fall back on."""

MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Random:
    """Seeded values: normal floats, or else evenly spread from low to high. Fed at run time unless `is_constant`."""

    shape: tuple
    dtype: type = np.float32
    low: float | None = None
    high: float | None = None
    is_constant: bool = False

    def draw(self, rng):
        if self.dtype is np.bool_:
            return np.asarray(rng.random(self.shape) < 0.5)
        if np.issubdtype(self.dtype, np.integer):
            limits = np.iinfo(self.dtype)
            low, high = (max(limits.min, -128), min(limits.max, 255)) if self.low is None else (self.low, self.high)
            return rng.integers(low, high, self.shape, self.dtype, endpoint=True)
        values = rng.normal(size=self.shape) if self.low is None else rng.uniform(self.low, self.high, self.shape)
        return values.astype(self.dtype)


def fed(*shape, dtype=np.float32, within=()):
    return Random(shape, dtype, *within)


def weights(*shape, dtype=np.float32, within=()):
    return Random(shape, dtype, *within, is_constant=True)


@dataclass(frozen=True)
class Case:
    """One operator. An input is a Random, None to leave it out, or a constant; Python's floats become float32."""

    kind: str
    inputs: tuple
    attributes: dict = field(default_factory=dict)
    opset: int = 21
    outputs: int = 1
    tolerance: float = 1e-5
    steps: int = 0

    def __str__(self):
        shapes = ("x".join(map(str, value.shape)) for value in self.inputs if isinstance(value, Random))
        return "-".join([self.kind, str(self.opset), *shapes, *(f"{k}={v}" for k, v in self.attributes.items())])[:120]

    def build(self, rng):
        """The model, and values for its inputs."""
        names = ["" if value is None else f"x{index}" for index, value in enumerate(self.inputs)]
        feeds, constants = {}, {}
        for name, value in zip(names, self.inputs, strict=True):
            if isinstance(value, Random):
                (constants if value.is_constant else feeds)[name] = value.draw(rng)
            elif value is not None:
                constants[name] = value
        domain, _, kind = self.kind.rpartition(".")
        outputs = [f"y{index}" for index in range(self.outputs)]
        node = helper.make_node(kind, names, outputs, domain=domain, **self.attributes)
        return model_of([node], feeds, outputs, constants, self.opset), feeds

    def check(self, rng, folder, backend):
        assert_matches(*self.build(rng), folder, backend, self.tolerance, self.steps)


def case(kind, *inputs, opset=21, outputs=1, tolerance=1e-5, steps=0, **attributes):
    return Case(kind, inputs, attributes, opset, outputs, tolerance, steps)


def microsoft(kind, *inputs, **others):
    return case(f"{MICROSOFT}.{kind}", *inputs, **others)


def initializer(name, value):
    if not isinstance(value, np.ndarray | np.generic) and (value := np.array(value)).dtype == np.float64:
        value = value.astype(np.float32)
    return numpy_helper.from_array(np.asarray(value), name)


def model_of(nodes, feeds, outputs, constants=None, opset=21):
    """It declares nothing but its inputs, which are like `feeds`."""
    inputs = [
        helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in feeds.items()
    ]
    initializers = [initializer(name, value) for name, value in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], initializers)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def parsed(text, opset=21, **constants):
    """A model in ONNX's own syntax, without its header."""
    imports = f'"" : {opset}, "{MICROSOFT}" : 1, "local" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")
    model.graph.initializer.extend(initializer(name, value) for name, value in constants.items())
    return model


def saved(model, folder):
    """The path of a model, which may be one already."""
    if isinstance(model, Path):
        return model
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    return path


def oracle(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Else its 8-bit sums saturate on x86 CPUs without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, feeds)


def run(path, feeds, backend, **options):
    graph = armnn.load(path, {name: value.shape for name, value in feeds.items()}, **options)
    return armnn.compile(graph, backends=[backend]).run(feeds)


def assert_matches(model, feeds, folder, backend, tolerance=1e-5, steps=0):
    """Floats are within `tolerance` of the tensor's size. Integers are equal, but for a few that may be `steps` off."""
    path = saved(model, folder)
    for actual, expected in zip(run(path, feeds, backend).values(), oracle(path, feeds), strict=True):
        if steps and actual.dtype == expected.dtype and expected.dtype.kind in "iu":
            assert len(np.unique(expected)) > 2, "clamped outputs would hide a wrong sum"
            np.testing.assert_allclose(actual.astype(int), expected.astype(int), atol=steps, strict=True)
            assert np.mean(actual != expected) < 0.2
        else:
            assert_same(actual, expected, tolerance)
