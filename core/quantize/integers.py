"""Builds the model that computes in integers, fitting each layer's weights to what the layers before it give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arithmetic import quantize
from ..graph import Graph, Node, Origin, Tensor
from ..layers import Activation, ActivationFunction, BinaryOperation, Builder, Pad, Weighted
from ..tensor import FLOAT32, FLOAT64, INT32, INT64, Array, DType, Encoding, Quantization
from .calibration import Calibration
from .copy import Copy
from .frontier import Frontier
from .grids import LARGEST_BIAS, Bytes
from .matrices import as_weights, bias_of, groups_of
from .ranges import encoding_of
from .region import has_weights, operands
from .rounding import Rounded, round_to_fit, round_to_nearest
from .running import Progress, Sample, tracked
from .tables import is_lookup, narrow_lookup


class IntegerCopy(Copy):
    """Each tensor of the source has a stand-in in floats, in integers, or both."""

    def __init__(
        self, calibration: Calibration, samples: Sequence[Sample], ends: DType | None, progress: Progress
    ) -> None:
        self._calibration = calibration
        self._region = calibration.region
        self.source = self._region.graph
        self.bits = dict.fromkeys(self._region.products, 8)
        self._floats: dict[Tensor, Tensor] = {}
        self._integers: dict[Tensor, Tensor] = {}
        self._ends: dict[Tensor, Tensor] = {}
        self._shared_weights: dict[Tensor, Tensor] = {}
        inputs = [tensor for tensor in self._region.ends if not tensor.producer]
        for tensor in inputs:
            self._add_end(tensor, tensor, ends)
            self._integers[tensor] = Builder(Origin("input")).convert(self._ends[tensor], calibration.encoding(tensor))
        frontier = Frontier(self.source, samples, [self._floats, self._integers], calibration.dtype.itemsize / 4)
        for node in tracked(self.source.nodes, "Fitting weights", progress):
            frontier.move_past(node)
            self._add(node, frontier)
        for tensor in self._region.ends:
            if tensor not in inputs:
                self._add_end(tensor, self._integers.get(tensor) or self.floats(tensor), ends)

    def graph(self) -> Graph:
        graph = super().graph()
        inputs, outputs = (
            {name: self._ends.get(old, new[name]) for name, old in olds.items()}
            for olds, new in ((self.source.inputs, graph.inputs), (self.source.outputs, graph.outputs))
        )
        return replace(graph, inputs=inputs, outputs=outputs).detached()

    def floats(self, tensor: Tensor) -> Tensor:
        if tensor not in self._floats and tensor.producer in self._region.nodes:
            self._floats[tensor] = self._restored(tensor, self._integers[tensor])
        return self._floats.get(tensor, tensor)

    def alone(self, node: Node, inputs: Sequence[Tensor]) -> Tensor:
        build, calibration = Builder(node.origin), self._calibration
        stored = [self._stored(old, new) for old, new in zip(operands(node), inputs, strict=False)]
        if has_weights(node):
            matrices, bias = calibration.parameters(node)
            rounded = round_to_nearest(matrices, bias, Bytes, calibration.mean_row(node))
            stored += _constants(node, stored[0], rounded)
        result = build.add(node.layer, *stored, into=calibration.encoding(node.output))
        return self._restored(node.output, result)

    def _add_end(self, tensor: Tensor, stand_in: Tensor, dtype: DType | None) -> None:
        assert dtype
        build = _builder(tensor, f"to {dtype}")
        self._ends[tensor] = build.convert(stand_in, encoding_of(self._calibration.ranges[tensor], dtype))
        self._floats[tensor] = build.convert(self._ends[tensor], tensor.info.encoding)

    def _add(self, node: Node, frontier: Frontier) -> None:
        if node in self._region.nodes:
            inputs = [self._integer(tensor) for tensor in operands(node)]
            parameters = self._parameters(node, inputs[0], frontier) if has_weights(node) else []
            self._integers[node.output] = _in_integers(node, [*inputs, *parameters], self._calibration)
        elif is_lookup(node):
            self._floats[node.output] = narrow_lookup(node, self.floats(node.inputs[1]))
        else:
            copy = node.with_inputs(map(self.floats, node.inputs))
            self._floats.update(zip(node.outputs, copy.outputs, strict=True))

    def _integer(self, tensor: Tensor) -> Tensor:
        if tensor.value is not None:
            return self._stored(tensor, tensor)
        if tensor not in self._integers:
            self._integers[tensor] = self._stored(tensor, self.floats(tensor))
        return self._integers[tensor]

    def _stored(self, tensor: Tensor, floats: Tensor) -> Tensor:
        """A float stand-in for a tensor, in the integers that were chosen for that."""
        info, gains = tensor.info.with_encoding(self._calibration.encoding(tensor)), self._calibration.gains[tensor]
        if tensor.value is not None:
            return Tensor(info, value=quantize(tensor.value, info))
        build = _builder(tensor, "to integers")
        if (gains != 1).any():
            floats = build.binary(BinaryOperation.MUL, floats, Tensor.constant(gains))
        return build.convert(floats, info.encoding)

    def _restored(self, tensor: Tensor, integers: Tensor) -> Tensor:
        """The reverse of `_stored`."""
        build, gains = _builder(tensor, "to floats"), self._calibration.gains[tensor]
        floats = build.convert(integers, tensor.info.encoding)
        return build.binary(BinaryOperation.MUL, floats, Tensor.constant(1 / gains)) if (gains != 1).any() else floats

    def _parameters(self, node: Node, x: Tensor, frontier: Frontier) -> list[Tensor]:
        if weights := self._shared_weights.get(node.inputs[1]):
            return [weights, _integer_bias(bias_of(node), x, weights)]
        matrices, bias = self._calibration.parameters(node)
        if node.inputs[1] in self._region.shared_weights:
            constants = _constants(node, x, round_to_nearest(matrices, bias, Bytes))
            self._shared_weights[node.inputs[1]] = constants[0]
            return constants
        rows, targets = frontier.examples(node, x)
        targets *= self._calibration.channel_gains(node.output).reshape(groups_of(node), 1, -1)
        return _constants(node, x, round_to_fit(matrices, bias, Bytes, rows, targets))


def _in_integers(node: Node, inputs: list[Tensor], calibration: Calibration) -> Tensor:
    build, layer, into = Builder(node.origin), node.layer, calibration.encoding(node.output)
    if isinstance(layer, Pad):
        layer = replace(layer, value=inputs[0].info.zero_point)
    if layer == Activation(ActivationFunction.SILU):
        # Arm NN can spell it only in floats. Our optimizer makes one integer layer of the three again.
        return build.convert(build.add(layer, build.convert(inputs[0], Encoding(FLOAT32))), into)
    return build.add(layer, *inputs, into=into)


def _constants(node: Node, x: Tensor, rounded: Rounded) -> list[Tensor]:
    """The weights and the bias, from matrices that multiply steps of `x`."""
    assert isinstance(node.layer, Weighted)
    quantization = Quantization.of(rounded.grid.scales / x.info.scale, axis=node.layer.channel_axis)
    weights = Tensor.constant(as_weights(node, rounded.codes), quantization)
    return [weights, _integer_bias(rounded.bias, x, weights)]


def _integer_bias(bias: Array, x: Tensor, weights: Tensor) -> Tensor:
    assert weights.info.quantization
    counts = np.rint(bias.ravel() / (x.info.scale * np.array(weights.info.quantization.scales, FLOAT64)))
    if x.info.dtype.itemsize > 1:
        return Tensor.constant(counts.astype(INT64))
    return Tensor.constant(counts.clip(-2 * LARGEST_BIAS, 2 * LARGEST_BIAS).astype(INT32))


def _builder(tensor: Tensor, what: str) -> Builder:
    return Builder(Origin(f"{tensor.producer.name} {what}" if tensor.producer else what))
