"""Small float models with the faults that make quantizing hard, and samples for them."""

import numpy as np

import armnn
from armnn.core import layers
from armnn.core.arithmetic import decode, quantize
from armnn.core.graph import Graph, Origin

from .graphs import build, constant, variable

PADDED = ((1, 1), (1, 1))


def weighted(rng, layer, x, shape, name="", gains=1.0, bias=0.1):
    """A layer with random weights that keep the size of its input. `gains` multiply its output channels."""
    axis = layer.channel_axis
    gains = np.broadcast_to(gains, shape[axis])
    weights = np.moveaxis(rng.normal(size=shape) * np.sqrt(shape[axis] / np.prod(shape)), axis, -1) * gains
    parameters = constant(np.moveaxis(weights, -1, axis)), constant(bias * rng.normal(size=shape[axis]) * gains)
    return layers.Builder(Origin(name)).add(layer, x, *parameters)


def convolution(rng, x, filters, size=1, **options):
    layer = layers.Convolution2d(padding=((size // 2,) * 2,) * 2)
    return weighted(rng, layer, x, (filters, size, size, x.shape[-1]), **options)


def depthwise(rng, x, **options):
    return weighted(rng, layers.DepthwiseConvolution2d(padding=PADDED), x, (1, 3, 3, x.shape[-1]), **options)


def dense(rng, x, units, **options):
    return weighted(rng, layers.FullyConnected(), x, (units, x.shape[-1]), **options)


def relu(x, high=np.inf):
    return build.add(layers.Activation.clamp(0, high), x)


def activation(name, x, a=0.0):
    return build.add(layers.Activation(layers.ActivationFunction[name], a), x)


def add(x, y):
    return build.binary(layers.BinaryOperation.ADD, x, y)


def model(x, y):
    return Graph({"x": x}, {"y": y})


def classifier(rng, width=16):
    """A residual block, a mean and a dense layer."""
    x = variable([1, 8, 8, 3])
    stem = relu(convolution(rng, x, width, 3, name="stem"), 6)
    block = convolution(rng, relu(depthwise(rng, stem, name="spatial")), width, name="mix")
    features = build.reduce(layers.ReduceOperation.MEAN, relu(add(stem, block)), (1, 2), keep_dims=False)
    return model(x, dense(rng, features, 10, name="head"))


def with_one_hard_layer(rng):
    """The layer `hard` gives channels a thousand times apart, through an activation that forbids evening them out."""
    x = variable([128, 16])
    gains = np.where(np.arange(16) < 2, 1000.0, 1.0)
    hard = activation("SILU", dense(rng, relu(dense(rng, x, 16, name="first")), 16, name="hard", gains=gains))
    weights = constant(rng.normal(size=(16, 16)) / gains / 4)
    after = layers.Builder(Origin("after")).add(layers.FullyConnected(), hard, weights)
    return model(x, dense(rng, relu(after), 8, name="last"))


def samples_for(graph, rng, count=24):
    def sample():
        return {name: rng.normal(size=x.shape).astype(x.info.dtype) for name, x in graph.inputs.items()}

    return [sample() for _ in range(count)]


def real_outputs(graph, samples, backend="CpuRef"):
    """Each output as real numbers, stacked over the samples, whatever the types of the ends."""
    network = armnn.compile(graph, [backend])
    infos = network.inputs
    runs = [network.run({name: quantize(x, infos[name]) for name, x in sample.items()}) for sample in samples]
    return [np.array([decode(run[name], info) for run in runs], float) for name, info in network.outputs.items()]


def loss(quantized, graph, samples, backend="CpuRef"):
    """The root mean square error of the worst output, as a share of its standard deviation."""
    pairs = zip(real_outputs(quantized, samples, backend), real_outputs(graph, samples), strict=True)
    return max(np.sqrt(np.mean((found - truth) ** 2)) / truth.std() for found, truth in pairs)


def products(graph):
    kinds = layers.Weighted | layers.BlockFullyConnected
    return {node.name: node for node in armnn.optimize(graph).nodes if isinstance(node.layer, kinds)}
