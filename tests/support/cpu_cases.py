"""Holds CpuAcc to CpuRef. Many cases share one graph, since compiling is what takes the time."""

import math
from dataclasses import dataclass

import numpy as np

import armnn
from armnn.core.backends.cpu.targets import find_target
from armnn.core.graph import Graph, Node, Origin, Tensor
from armnn.core.layers import BatchMatMul, Weighted
from armnn.core.tensor import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, Encoding
from support.devices import DEVICE
from support.graphs import (
    assert_same,
    evaluate_at_examples,
    info_at_examples,
    keeping_narrow_floats,
    quantized,
    random_array,
    variable,
)
from support.guard_pages import guard_pages

TOLERANCES = {BFLOAT16: 2**-7, FLOAT16: 2**-10, FLOAT32: 1e-5, FLOAT64: 1e-12}


@dataclass(frozen=True)
class Scheme:
    """The types of a weighted layer. Without an `output`, it stores its result as its input is stored."""

    x: Encoding
    weights: Encoding
    bias: type
    per_channel: bool = False
    output: Encoding | None = None


SCHEMES = {
    "float32": Scheme(Encoding(FLOAT32), Encoding(FLOAT32), np.float32),
    "int8": Scheme(quantized("i1", 0.02, -7), quantized("i1", 0.01), np.int32, per_channel=True),
    "uint8": Scheme(quantized("u1", 0.02, 131), quantized("u1", 0.01, 109), np.int32),
    "uint8_by_int8": Scheme(quantized("u1", 0.02, 3), quantized("i1", 0.01, 9), np.int32, per_channel=True),
    "sums": Scheme(quantized("i1", 1, 20), quantized("u1", 1, 140), np.int32, output=Encoding(INT32)),
    "int16_by_int8": Scheme(quantized("i2", 1e-4), quantized("i1", 0.01), np.int64, per_channel=True),
    "float16": Scheme(Encoding(FLOAT16), Encoding(FLOAT16), np.float16),
    "bfloat16": Scheme(Encoding(BFLOAT16), Encoding(BFLOAT16), np.float32),
    "float64": Scheme(Encoding(FLOAT64), Encoding(FLOAT64), np.float64),
}


class Cases:
    """A graph that CpuRef evaluates as it grows. Whatever no layer reads is an output."""

    def __init__(self, rng):
        self.rng, self.inputs, self.values, self.outputs = rng, {}, {}, {}

    def mixed(self, *options, count=None):
        """Tuples with one value from each list, in which every value has its turn."""
        count = count or max(map(len, options))
        columns = [[values[i % len(values)] for i in self.rng.permutation(count)] for values in options]
        return zip(*columns, strict=True)

    def input(self, shape, encoding=np.float32, value=None):
        x = self.inputs[f"x{len(self.inputs)}"] = variable(shape, encoding)
        info = info_at_examples(x.info)
        self.values[x] = random_array(self.rng, info) if value is None else np.full(info.shape, value, info.dtype)
        return x

    def value(self, tensor):
        return self.values.get(tensor, tensor.value)

    def add(self, layer, *inputs, into=None):
        """Without `into`, a quantized result gets a scale under which a few of its values saturate."""
        values = [self.value(x) for x in inputs]
        if into is None and layer.converts and inputs[0].info.quantization:
            into = fitting(
                evaluate_at_examples(Node(layer, inputs, Encoding(FLOAT32)), values)[0], inputs[0].info.dtype
            )
        node = Node(layer, inputs, into, Origin(f"{layer.kind}{len(self.values)}"))
        self.values.update(zip(node.outputs, evaluate_at_examples(node, values), strict=True))
        for x in inputs:
            self.outputs.pop(x, None)
        for y in node.outputs:
            self.keep(y)
        return node.output

    def keep(self, tensor):
        """Makes an output of a tensor, until another layer reads it."""
        node = tensor.producer
        operands = ", ".join(map(str, node.input_infos))
        self.outputs[tensor] = f"{node.name}.{node.outputs.index(tensor)}: {node.layer} of {operands} -> {tensor.info}"

    def weighted(self, layer, x, shape, scheme, has_bias=True, weights=None, varies=False):
        """The layer with random weights of this shape, or the given ones. If it `varies`, they are inputs."""
        scheme = SCHEMES.get(scheme, scheme)
        axis, encoding = layer.channel_axis % len(shape), scheme.weights
        if scheme.per_channel:
            scales = self.rng.uniform(0.5, 1.5, shape[axis]) * encoding.quantization.scales[0]
            encoding = quantized(encoding.dtype, scales, encoding.quantization.zero_points, axis)
        if weights is None:
            weights = random_array(self.rng, variable(shape, encoding).info)
            weights = weights * math.sqrt(shape[axis] / weights.size) if x.info.is_float else weights
        operands = [(np.full(shape, weights, encoding.dtype), encoding)]
        if has_bias and not isinstance(layer, BatchMatMul):
            bias = self.rng.normal(0, 1 if x.info.is_float else 5000, shape[axis]).astype(scheme.bias)
            operands.append((bias, Encoding(bias.dtype)))
        tensors = [self.input(v.shape, e, v) if varies else Tensor.constant(v, e.quantization) for v, e in operands]
        return self.add(layer, x, *tensors, into=scheme.output)

    @property
    def graph(self):
        return Graph(self.inputs, {name: tensor for tensor, name in self.outputs.items()})

    @property
    def feeds(self):
        return {name: self.values[x] for name, x in self.inputs.items()}

    def check(self, target=None, tolerance=None, compare=None):
        """Runs on CpuAcc alone, with a guard page first after and then before each argument and result."""
        with guard_pages() as guards, keeping_narrow_floats():
            network = armnn.compile(self.graph, ["CpuAcc"], cpu=target, threads=2)
            for guards.at_end in (True, False):
                feeds = {name: guards.copy(value) for name, value in self.feeds.items()}
                self.verify(network.run(feeds), tolerance, compare, target)
                assert all(feeds[name].tobytes() == value.tobytes() for name, value in self.feeds.items())
        return network

    def verify(self, results, tolerance=None, compare=None, target=None):
        """Reports every output that differs, not only the first."""
        assert self.outputs
        failures = []
        for tensor, name in self.outputs.items():
            try:
                (compare or assert_same)(results[name], self.values[tensor], tolerance or tolerance_for(tensor, target))
            except AssertionError as error:
                failures.append(f"{name}{error}")
        assert not failures, "\n\n".join(failures)


def target_named(name):
    """None means the best that this machine runs, or else the device that the tests run on."""
    return find_target(name or DEVICE)


def tolerance_for(tensor, target):
    is_sum = isinstance(tensor.producer.layer, Weighted)
    if is_sum and tensor.info.dtype == FLOAT16 and target_named(target).computes_halves:
        return 2**-7  # It rounds at every step.
    return TOLERANCES.get(tensor.info.dtype, 0)


def fitting(real, dtype):
    """A quantization for nearly all of these values."""
    low, high = np.percentile(np.append(real[np.isfinite(real)], 0), [1, 99])
    low, high, limits = min(low, 0), max(high, 1e-3), np.iinfo(dtype)
    scale = (high - low) / (limits.max - limits.min)
    return quantized(dtype, scale, limits.min - round(low / scale))


def block_weights(rng, layer, units, depth, zero_points="one", scale_type=FLOAT32):
    shape = (units, -(-depth // layer.block))
    codes = rng.integers(0, 256, (*shape, layer.block_bytes), np.uint8)
    scales = (rng.normal(size=shape) / 2**layer.bits / np.sqrt(depth)).astype(scale_type)
    zeros = {
        "one": np.array(2 ** (layer.bits - 1), np.uint8),
        "each": rng.integers(0, 2**layer.bits, shape, np.uint8),
        "real": rng.uniform(0, 2**layer.bits, shape).astype(FLOAT32),
    }
    return [Tensor.constant(each) for each in (codes, scales, zeros[zero_points])]
