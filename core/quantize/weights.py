"""Builds the model that computes in floats, but whose weights are stored in 8 or 4 bits."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ..graph import Graph, Node, Tensor
from ..layers import BlockDequantize, Builder, Dequantize, FullyConnected, Weighted
from ..layers.coded import packed_codes
from ..tensor import FLOAT32, INT8, UINT8, Quantization
from .copy import Copy
from .frontier import Frontier
from .grids import Bytes, Grid, Nibbles
from .matrices import as_weights, axis_order, bias_of, groups_of, matrices_of
from .region import has_weights
from .rounding import Rounded, round_to_fit, round_to_nearest
from .running import Progress, Sample, tracked
from .tables import is_lookup, narrow_lookup

FEWEST_NIBBLES = 2**12
"""Smaller layers keep 8 bits: they save little, and each of their weights counts for much."""


class WeightCopy(Copy):
    """With samples, the weights are fitted to them. The `wide` layers get 8 bits in place of 4, or floats for 8."""

    def __init__(
        self, source: Graph, bits: int, wide: Collection[Node], samples: Sequence[Sample], progress: Progress
    ) -> None:
        self.source = source
        widths = {node: _bits(node, bits) for node in source.nodes if has_weights(node) or is_lookup(node)}
        self.bits = {node: 8 if node in wide else n for node, n in widths.items() if n == 4 or node not in wide}
        self._copies: dict[Tensor, Tensor] = {}
        self._shared_weights: dict[tuple[Tensor, int], Tensor] = {}
        self._readers = Counter(tensor for node in source.nodes for tensor in node.inputs)
        frontier = Frontier(source, samples, [self._copies], 1)
        for node in tracked(source.nodes, "Rounding weights", progress):
            frontier.move_past(node)
            inputs = [self.floats(tensor) for tensor in node.inputs]
            if node not in self.bits:
                self._copies.update(zip(node.outputs, node.with_inputs(inputs).outputs, strict=True))
            elif samples and has_weights(node) and self._readers[node.inputs[1]] == 1:
                self._copies[node.output] = self._fitted(node, inputs[0], frontier)
            else:
                self._copies[node.output] = self.alone(node, inputs)

    def floats(self, tensor: Tensor) -> Tensor:
        return self._copies.get(tensor, tensor)

    def alone(self, node: Node, inputs: Sequence[Tensor]) -> Tensor:
        if is_lookup(node):
            return narrow_lookup(node, inputs[1])
        key = node.inputs[1], self.bits[node]
        if key not in self._shared_weights:
            rounded = round_to_nearest(matrices_of(node), bias_of(node), self._grid(node))
            self._shared_weights[key] = _weights(node, rounded)
        return node.with_inputs([inputs[0], self._shared_weights[key], *inputs[2:]]).output

    def _fitted(self, node: Node, x: Tensor, frontier: Frontier) -> Tensor:
        rounded = round_to_fit(matrices_of(node), bias_of(node), self._grid(node), *frontier.examples(node, x))
        new_bias = Tensor.constant(rounded.bias.ravel().astype(FLOAT32))
        return node.with_inputs([x, _weights(node, rounded), new_bias]).output

    def _grid(self, node: Node) -> type[Grid]:
        return Nibbles if self.bits[node] == 4 else Bytes


def _bits(node: Node, wanted: int) -> int:
    if wanted == 8 or is_lookup(node):
        return 8
    size = node.inputs[1].info.size
    has_blocks = Nibbles.block_for(size // node.output.shape[-1]) and size % 2 == 0
    reads_few_channels = node.inputs[0].shape[-1] // groups_of(node) <= 4  # As a first or a depthwise layer does.
    return 4 if has_blocks and size >= FEWEST_NIBBLES and not reads_few_channels else 8


def _weights(node: Node, rounded: Rounded) -> Tensor:
    """Layers that give the float weights. A file keeps them as they are, and so does a fully connected layer."""
    assert isinstance(node.layer, Weighted)
    build, grid = Builder(node.origin), rounded.grid
    channels = node.output.shape[-1]
    if isinstance(grid, Bytes) and not isinstance(node.layer, FullyConnected):
        quantization = Quantization.of(grid.scales, axis=node.layer.channel_axis)
        return build.add(Dequantize(), Tensor.constant(as_weights(node, rounded.codes), quantization))
    codes = rounded.codes.reshape(channels, -1)
    if isinstance(grid, Bytes):
        layer = BlockDequantize(8, grid.depth, grid.depth)
        steps = Tensor.constant(grid.scales.reshape(-1, 1))
    else:
        layer = BlockDequantize(4, grid.block, codes.shape[1])
        multiples = Tensor.constant(grid.multiples.reshape(channels, -1), Quantization.of(grid.scales, axis=0))
        steps = build.add(Dequantize(), multiples)
    middle = np.array(2 ** (layer.bits - 1), UINT8)
    packed = packed_codes(codes.astype(INT8).view(UINT8) + middle, layer.bits, layer.block)
    rows = build.add(layer, Tensor.constant(packed), steps, Tensor.constant(middle))
    order = axis_order(node)
    return build.transpose(build.reshape(rows, (node.inputs[1].shape[a] for a in order)), np.argsort(order).tolist())
