"""Seeded random graphs of many layer kinds, with branches and several outputs.

A sample input is run as the graph grows, so floats stay moderate and each 8-bit layer gets a scale that fits it.
Float graphs are continuous functions, so rounding cannot grow into a large difference.
"""

import math

import numpy as np

from armnn.core import layers
from armnn.core.arithmetic import decode, encode
from armnn.core.errors import LayerError
from armnn.core.graph import Graph, Node, Origin, Tensor
from armnn.core.layers import ActivationFunction, BinaryOperation, ReduceOperation, UnaryOperation
from armnn.core.sizes import Relation, example, guarding, is_open, same
from armnn.core.tensor import FLOAT32, Encoding
from support.graphs import (
    constant,
    evaluate_at_examples,
    info_at_examples,
    quantized,
    random_array,
    random_constant,
    variable,
)

MAX_SIZE = 4000
ARITHMETIC = [BinaryOperation[name] for name in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM")]
STEPS = []


def random_graph(seed, dtype=np.float32, steps=12, only=None, sizes=None):
    """A valid graph in float32, int8 or uint8. A step adds a layer or a few; `only` names those to choose from.

    `sizes` are open ones for the inputs' height and width. The graph's guards then say where it is valid.
    """
    grower = Grower(np.random.default_rng(seed), np.dtype(dtype), sizes)
    choices = [step for step in STEPS if only is None or step.__name__ in only]
    while len(grower.tensors) < len(grower.inputs) + steps:
        try:
            with guarding() as guards:
                tensor = grower.choose(choices)(grower, grower.some_tensor())
        except LayerError:
            continue
        if all(guard.relation is not Relation.ZERO for guard in guards):
            grower.tensors.append(tensor)
            grower.guards += guards
    return grower.graph()


class Grower:
    def __init__(self, rng, dtype, sizes=None):
        self.guards = []
        self.rng, self.dtype, self.is_float = rng, dtype, dtype == FLOAT32
        shape = (self.choose([1, 1, 2]), *(sizes or self.integers(3, 9, 2)), self.choose([1, 3, 4, 6, 8, 17]))
        self.inputs = [variable(shape, self.fitting(np.array([-2, 3]))) for _ in range(self.choose([1, 1, 2]))]
        self.tensors = list(self.inputs)
        self.samples = {x: random_array(rng, info_at_examples(x.info)) for x in self.inputs}

    def graph(self):
        """Every loose end is an output, and so is now and then an inner tensor."""
        made = self.tensors[len(self.inputs) :]
        read = {x for node in Graph.between(self.inputs, made).nodes for x in node.inputs}
        outputs = [x for x in dict.fromkeys(made) if x not in read or self.chance(0.05)]
        inputs = {f"x{i}": x for i, x in enumerate(self.inputs)}
        return Graph(inputs, {f"y{i}": y for i, y in enumerate(outputs)}, guards=self.guards)

    def choose(self, options):
        return list(options)[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def integers(self, low, high, count):
        return tuple(self.rng.integers(low, high, count, endpoint=True).tolist())

    def some_tensor(self):
        return self.tensors[-1] if self.chance(0.75) else self.choose(self.tensors)

    def fitting(self, real):
        """An encoding that spans these values."""
        if self.is_float:
            return Encoding(FLOAT32)
        low, high = float(real.min(initial=0)), float(real.max(initial=0.01))
        scale = (high - low) / 255
        return quantized(self.dtype, scale, np.iinfo(self.dtype).min - round(low / scale))

    def constant(self, shape, low=-1.5, high=1.5):
        real = self.rng.uniform(low, high, shape)
        info = variable(shape, self.fitting(real)).info
        return Tensor(info, value=encode(real, info))

    def add(self, layer, *inputs, into=None):
        values = [self.samples.get(x, x.value) for x in inputs]
        if into is None and layer.converts:
            into = self.fitting(evaluate_at_examples(Node(layer, inputs, Encoding(FLOAT32)), values)[0])
        node = Node(layer, inputs, into, Origin(f"{layer.kind.lower()}{len(self.samples)}", (layer.kind,)))
        (sample,) = evaluate_at_examples(node, values)
        if not 0 < sample.size <= MAX_SIZE or not 0.02 < np.abs(decode(sample, node.output.info)).max() < 100:
            raise LayerError("too large or too small to be of use")
        self.samples[node.output] = sample
        return node.output

    def weighted(self, layer, x, shape):
        units = shape[layer.channel_axis]
        spread = 1 / math.sqrt(math.prod(shape) / units)
        if self.is_float:
            weights, bias = constant(self.rng.normal(0, spread, shape)), self.constant([units])
        else:
            scales = self.rng.uniform(0.5, 1.5, units) * spread / 64
            per_channel = self.dtype == np.int8 and self.chance(0.7)
            zero_point = 0 if self.dtype == np.int8 else int(self.rng.integers(110, 146))
            encoding = quantized(self.dtype, scales if per_channel else scales[0], zero_point, layer.channel_axis)
            weights, bias = random_constant(self.rng, shape, encoding), constant(self.integers(-999, 999, units), "i4")
        return self.add(layer, x, weights, *[bias] * self.chance(0.7))

    def geometry(self):
        return {
            "stride": self.choose([(1, 1), (1, 1), (2, 2), (1, 2)]),
            "padding": (self.integers(0, 1, 2), self.integers(0, 1, 2)),
        }


def step(function):
    STEPS.append(function)
    return function


def on_images(function):
    """A step for NHWC tensors. Now and then it takes NCHW ones instead, between transposes, as in ONNX models."""

    def wrapped(grow, x):
        x.info.shape_of_rank(4)
        has_channels_last = grow.chance(0.6)
        if is_open(x.shape[3 if has_channels_last else 1]):
            raise LayerError("kernels keep the number of channels fixed")
        if has_channels_last:
            return function(grow, x)
        return grow.add(layers.Transpose((0, 3, 1, 2)), function(grow, grow.add(layers.Transpose((0, 2, 3, 1)), x)))

    wrapped.__name__ = function.__name__
    return step(wrapped)


@on_images
def convolution(grow, x):
    channels = x.shape[3]
    groups = grow.choose([1, 1, 1, channels, math.gcd(channels, 2)])
    layer = layers.Convolution2d(groups=groups, dilation=grow.choose([(1, 1), (1, 1), (2, 1)]), **grow.geometry())
    filters = groups * grow.choose([1, 2] if groups > 2 else [2, 4, 9])
    return grow.weighted(layer, x, (filters, *grow.integers(1, 3, 2), channels // groups))


@on_images
def depthwise(grow, x):
    shape = (1, *grow.integers(1, 3, 2), x.shape[3] * grow.choose([1, 1, 2]))
    return grow.weighted(layers.DepthwiseConvolution2d(**grow.geometry()), x, shape)


@on_images
def transpose_convolution(grow, x):
    shape = (grow.choose([2, 5]), *grow.integers(2, 3, 2), x.shape[3])
    return grow.weighted(layers.TransposeConvolution2d(**grow.geometry()), x, shape)


@on_images
def pooling(grow, x):
    algorithm = grow.choose([layers.PoolingAlgorithm.MAX, layers.PoolingAlgorithm.AVERAGE])
    layer = layers.Pooling2d(algorithm, grow.integers(1, 3, 2), grow.chance(0.5), grow.chance(0.3), **grow.geometry())
    if x.info.is_open and 1 in layer.window and not layer.is_unpadded:
        raise LayerError("windows that hold only padding are found for one size at a time")
    return grow.add(layer, x, into=x.info.encoding)


@on_images
def resize(grow, x):
    corners, centres = grow.choose([(False, False), (True, False), (False, True)])
    size = (2 * x.shape[1], x.shape[2] + 1) if x.info.is_open and grow.chance(0.7) else grow.integers(2, 9, 2)
    layer = layers.Resize(size, grow.choose(layers.ResizeMethod), corners, centres)
    return grow.add(layer, x, into=x.info.encoding)


@on_images
def batch_normalization(grow, x):
    mean, beta, gamma = (constant(grow.rng.normal(size=x.shape[3])) for _ in range(3))
    variance = constant(grow.rng.uniform(0.5, 2, x.shape[3]))
    return grow.add(layers.BatchNormalization(1e-3), x, mean, variance, beta, gamma)


@step
def fully_connected(grow, x):
    if grow.chance(0.5):
        x = grow.add(layers.Reshape((x.shape[0], x.info.size // x.shape[0])), x)
    return grow.weighted(layers.FullyConnected(), x, (grow.choose([3, 8, 20]), x.shape[-1]))


@step
def matrix_product(grow, x):
    if grow.chance(0.5) or x.info.rank < 2:
        return grow.add(layers.BatchMatMul(), x, grow.constant((x.shape[-1], grow.choose([2, 7])), -0.5, 0.5))
    *leading, rows, columns = range(x.info.rank)
    return grow.add(layers.BatchMatMul(), x, grow.add(layers.Transpose((*leading, columns, rows)), x))


@step
def clamp(grow, x):
    low, high = grow.choose([(0, math.inf), (0, 6), (-1, 1), (-math.inf, 0.7)])
    return grow.add(layers.Activation.clamp(low, high), x, into=x.info.encoding)


@step
def activation(grow, x):
    function = grow.choose([f for f in ActivationFunction if f is not ActivationFunction.BOUNDED_RELU])
    parameters = {"LINEAR": (0.5, 0.25), "LEAKY_RELU": (0.125,), "ELU": (1.0,)}.get(function.name, ())
    return grow.add(layers.Activation(function, *parameters), x)


@step
def unary(grow, x):
    return grow.add(layers.ElementwiseUnary(UnaryOperation[grow.choose(["ABS", "NEG", "SIN", "ERF"])]), x)


@step
def arithmetic_with_constant(grow, x):
    shape = grow.choose([(), (), x.shape[-1:], x.shape[-1:], tuple(grow.choose([1, size]) for size in x.shape)])
    if grow.chance(0.15):
        return grow.add(layers.ElementwiseBinary(BinaryOperation.DIV), x, grow.constant(shape, 0.5, 2))
    operands = [x, grow.constant(shape)][:: grow.choose([1, 1, -1])]
    return grow.add(layers.ElementwiseBinary(grow.choose(ARITHMETIC)), *operands)


@step
def arithmetic(grow, x):
    def broadcasts(y):
        return all(same(a, b) or same(a, 1) or same(b, 1) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))

    partners = [y for y in grow.tensors if y is not x and broadcasts(y)] or [x]
    return grow.add(layers.ElementwiseBinary(grow.choose(ARITHMETIC)), x, grow.choose(partners))


@step
def concat(grow, x):
    axis = grow.choose(range(x.info.rank))

    def others(y):
        return y.shape[:axis], y.shape[axis + 1 :]

    fits = [y for y in grow.tensors if y.info.rank == x.info.rank and same(others(y), others(x))]
    y = grow.choose(fits)
    if y.info.encoding != x.info.encoding:
        y = grow.add(layers.Quantize(x.info.encoding), y)
    return grow.add(layers.Concat(axis), x, y)


@step
def strided_slice(grow, x):
    cuts = [slice(None)] * 4 + [slice(1, None), slice(None, -1), slice(None, None, 2), slice(None, None, -1)]
    return grow.add(layers.Slice(*zip(*(_kept(size, grow.choose(cuts)) for size in x.shape), strict=True)), x)


def _kept(size, cut):
    """The start, count and step of one of those cuts, or of the whole axis if it would leave nothing."""
    if not is_open(size):
        kept = range(size)[cut] or range(size)
        return kept.start, len(kept), kept.step
    if cut.step == -1:
        return size - 1, size, -1
    start, step = cut.start or 0, cut.step or 1
    return start, -(-(size + (cut.stop or 0) - start) // step), step


@step
def pad(grow, x):
    axes = grow.choose([(1, 2), (2, 3), range(x.info.rank)])
    widths = tuple(grow.integers(0, int(axis in axes and example(size) > 1), 2) for axis, size in enumerate(x.shape))
    if grow.chance(0.2):
        return grow.add(
            layers.Pad(widths, mode=grow.choose([layers.PaddingMode.REFLECT, layers.PaddingMode.SYMMETRIC])), x
        )
    return grow.add(layers.Pad(widths, x.info.zero_point + grow.choose([0, 0, 0, 1])), x)


@step
def transpose(grow, x):
    return grow.add(layers.Transpose(tuple(grow.rng.permutation(x.info.rank).tolist())), x)


@step
def reshape(grow, x):
    """Merges two axes, splits one, or adds one of size 1. Ranks stay from 1 to 5."""
    axis = grow.choose(range(x.info.rank))
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if after and grow.chance(x.info.rank / 7):
        return grow.add(layers.Reshape((*before, size * after[0], *after[1:])), x)
    factor = grow.choose([n for n in range(1, example(size) + 1) if same(size % n, 0)])
    shape = (*before, factor, size // factor, *after) if x.info.rank < 5 else x.shape[::-1]
    return grow.add(layers.Reshape(shape), x)


@step
def channel_shuffle(grow, x):
    batch, channels, height, width = x.info.shape_of_rank(4)
    split = grow.add(layers.Reshape((batch, 2, channels // 2, height, width)), x)
    return grow.add(layers.Reshape(x.shape), grow.add(layers.Transpose((0, 2, 1, 3, 4)), split))


@step
def reduce(grow, x):
    axes = tuple(sorted(set(grow.integers(0, x.info.rank - 1, 2))))
    operation = ReduceOperation[grow.choose(["SUM", "MEAN", "MEAN", "MAX", "MIN"])]
    return grow.add(layers.Reduce(operation, axes, len(axes) == x.info.rank or grow.chance(0.7)), x)


@step
def softmax(grow, x):
    return grow.add(layers.Softmax(grow.choose(range(x.info.rank)), grow.choose([1.0, 0.5])), x)


@step
def gather(grow, x):
    axis = grow.choose(range(x.info.rank))
    return grow.add(
        layers.Gather(axis),
        x,
        constant(grow.integers(0, 0 if is_open(x.shape[axis]) else x.shape[axis] - 1, 3), np.int32),
    )


@step
def tile(grow, x):
    axis = grow.choose(range(x.info.rank))
    return grow.add(layers.Tile(tuple(1 + (i == axis) for i in range(x.info.rank))), x)
