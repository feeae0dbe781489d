"""Transposed convolution as plain ones.

Output pixels that lie a stride apart use the same taps, so each such phase is a plain convolution. No phase is given a
tap that it does not have, since even a weight of zero would let a NaN through.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from ...graph import Node, Tensor
from ...layers import Builder, Convolution2d, Slice, TransposeConvolution2d
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...optimizer.folding import value_of
from ...sizes import same
from ...tensor import Quantization


@dataclass(frozen=True)
class _Phases:
    """Along one axis: neighbouring phases whose taps meet the same input pixels, and so share a convolution."""

    count: int
    cells: int
    """How many pixels each of them has."""
    taps: tuple[tuple[int, ...], ...] = ()
    """For each, its taps in the convolution's order. There are none if the phases hold only the bias."""
    start: int = 0
    stop: int = 0
    """The convolution reads the pixels between these. Those beyond the input are padding."""
    dilation: int = 1


@rewrite(TransposeConvolution2d)
def transpose_convolution_by_phases(layer: TransposeConvolution2d, node: Node, build: Rewriter) -> Replacement:
    """TransposeConvolution2d -> convolutions that have the phases as channels, which are then moved to their pixels."""
    down, across = (_phases(layer, node, axis) for axis in (0, 1))
    y = build.concat([build.concat([_part(build, layer, node, a, b) for b in across], 4) for a in down], 2)
    batch, rows, row_phases, columns, column_phases, filters = y.shape
    y = build.reshape(y, (batch, rows * row_phases, columns * column_phases, filters))
    crops = (before % stride for (before, _), stride in zip(layer.padding, layer.stride, strict=True))
    return build.add(Slice((0, *crops, 0), node.output.shape, (1, 1, 1, 1)), y)


def convolution_count(layer: TransposeConvolution2d, node: Node) -> int:
    return math.prod(len(_phases(layer, node, axis)) for axis in (0, 1))


def elements_added_by_phases(layer: TransposeConvolution2d, node: Node) -> int:
    """The input is padded, and pixels that share a stride with wanted ones are computed all the same."""
    x, output = node.inputs[0].info, node.output.info
    axes = [_phases(layer, node, axis) for axis in (0, 1)]
    padded = math.prod(max(phases.stop - phases.start for phases in axis) for axis in axes)
    computed = math.prod(axis[0].cells * stride for axis, stride in zip(axes, layer.stride, strict=True))
    return x.shape[0] * (padded * x.shape[3] + computed * output.shape[3]) - x.size - output.size


def _phases(layer: TransposeConvolution2d, node: Node, axis: int) -> list[_Phases]:
    size, window = (tensor.shape[axis + 1] for tensor in node.inputs[:2])
    stride, gap, (before, _) = layer.stride[axis], layer.dilation[axis], layer.padding[axis]
    first = before // stride
    cells = -(-(before + node.output.shape[axis + 1]) // stride) - first
    taps_by_phase: dict[int, list[int]] = {}
    for tap in reversed(range(window)):
        taps_by_phase.setdefault(tap * gap % stride, []).append(tap)

    runs: list[_Phases] = []
    covered = 0
    for phase, taps in sorted(taps_by_phase.items()):
        start = first - taps[0] * gap // stride
        stop = first + cells - taps[-1] * gap // stride
        if stop <= 0 or start >= size:
            continue
        if phase > covered:
            runs.append(_Phases(phase - covered, cells))
        if runs and same((runs[-1].start, runs[-1].stop), (start, stop)):
            runs[-1] = replace(runs[-1], count=runs[-1].count + 1, taps=(*runs[-1].taps, tuple(taps)))
        else:
            runs.append(_Phases(1, cells, (tuple(taps),), start, stop, gap // math.gcd(gap, stride)))
        covered = phase + 1
    return [*runs, _Phases(stride - covered, cells)] if covered < stride else runs


def _part(build: Builder, layer: TransposeConvolution2d, node: Node, down: _Phases, across: _Phases) -> Tensor:
    """These phases of the output, as [batch, rows, their phases, columns, their phases, filters]."""
    batch, *_, filters = node.output.shape
    shape = (batch, down.cells, down.count, across.cells, across.count, filters)
    if not (down.taps and across.taps):
        return build.broadcast_to(_bias_alone(build, layer, node), shape)
    y = _convolved(build, layer, node, down, across)
    y = build.reshape(
        y, (batch, down.cells, across.cells, layer.groups, down.count, across.count, filters // layer.groups)
    )
    return build.reshape(build.transpose(y, (0, 1, 4, 2, 5, 3, 6)), shape)


def _bias_alone(build: Builder, layer: TransposeConvolution2d, node: Node) -> Tensor:
    """What the layer makes of a pixel that no input reaches: the first of an output that is widened by one."""
    x, weights, *bias = node.inputs
    tap = Tensor.constant(value_of(weights)[:, :1, :1], weights.info.quantization)
    pixel = Tensor.constant(np.zeros((1, 1, 1, x.shape[3]), x.info.dtype), x.info.quantization)
    widened = TransposeConvolution2d(padding=((-1, 0), (-1, 0)), groups=layer.groups)
    y = value_of(build.add(widened, pixel, tap, *bias, into=node.output.info.encoding))
    return Tensor.constant(y[0, 0, 0].copy(), node.output.info.quantization)


def _convolved(build: Builder, layer: TransposeConvolution2d, node: Node, down: _Phases, across: _Phases) -> Tensor:
    """The channels of the result run over groups, then phases, then the filters of a group."""
    x, weights, *bias = node.inputs
    filters = np.arange(weights.shape[0]).reshape(layer.groups, 1, -1)
    order = filters.repeat(down.count * across.count, axis=1).ravel()
    reads = {1: down, 2: across}
    padding = tuple((max(0, -pixels.start), max(0, pixels.stop - x.shape[axis])) for axis, pixels in reads.items())
    return build.add(
        Convolution2d(padding=padding, dilation=(down.dilation, across.dilation), groups=layer.groups),
        build.slice(x, {axis: slice(max(0, pixels.start), pixels.stop) for axis, pixels in reads.items()}),
        _phase_weights(weights, layer.groups, down, across, order),
        *(Tensor.constant(value_of(each)[order], each.info.quantization) for each in bias),
        into=node.output.info.encoding,
    )


def _phase_weights(weights: Tensor, groups: int, down: _Phases, across: _Phases, order: np.ndarray) -> Tensor:
    values, quantization = value_of(weights), weights.info.quantization
    windows = [values.take(rows, 1).take(columns, 2) for rows, columns in itertools.product(down.taps, across.taps)]
    shape = windows[0].shape[1:]
    by_group = np.stack([window.reshape(groups, -1, *shape) for window in windows], axis=1)
    if quantization and weights.info.is_per_axis:
        scales, zero_points = quantization.along(4)
        quantization = Quantization.of(scales[order], zero_points[order], axis=0)
    return Tensor.constant(by_group.reshape(-1, *shape), quantization)


REWRITES = (transpose_convolution_by_phases,)
