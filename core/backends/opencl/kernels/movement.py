"""Data movement. Most of it is only another view, which the next kernel reads through; the rest is strided copies."""

from dataclasses import replace

import numpy as np

from ....arithmetic import encode
from ....errors import InputError
from ....layers import BroadcastTo, Concat, Fill, Pad, Reshape, Slice, Tile, Transpose
from ....tensor import Array
from ...views import View
from ..site import Site, generates


@generates(Reshape)
def reshape(layer: Reshape, site: Site) -> View:
    return site.reshaped(site.inputs[0], layer.shape)


@generates(Transpose)
def transpose(layer: Transpose, site: Site) -> View:
    return site.inputs[0].transposed(layer.permutation)


@generates(Slice)
def strided_slice(layer: Slice, site: Site) -> View:
    return site.inputs[0].part(layer.start, layer.size, layer.step)


@generates(BroadcastTo)
def broadcast_to(layer: BroadcastTo, site: Site) -> View:
    return site.inputs[0].broadcast(layer.shape)


@generates(Fill)
def fill(layer: Fill, site: Site) -> View:
    def judge(shape: Array) -> None:
        if tuple(shape.tolist()) != layer.shape:
            raise InputError(
                f"the shape {shape.tolist()} was asked for, but the model is built for {list(layer.shape)}"
            )

    site.copy(site.inputs[0], site.record(len(layer.shape), judge))
    return View.constant(encode(np.array(layer.value), site.result)).broadcast(layer.shape)


@generates(Tile)
def tile(layer: Tile, site: Site) -> View:
    (x,) = site.inputs
    shape = tuple(size for pair in zip(layer.repeats, x.shape, strict=True) for size in pair)
    repeated = replace(x, shape=shape, strides=tuple(each for stride in x.strides for each in (0, stride)))
    return site.reshaped(repeated, site.result.shape)


@generates(Concat)
def concat(layer: Concat, site: Site) -> View:
    start = 0
    for x in site.inputs:
        site.copy(x, site.output.along(layer.axis, start, x.shape[layer.axis]))
        start += x.shape[layer.axis]
    return site.output


@generates(Pad)
def pad(layer: Pad, site: Site) -> View:
    (x,) = site.inputs
    site.copy(View.constant(np.array(layer.value).astype(x.dtype)), site.output)
    site.copy(x, site.output.part([before for before, _ in layer.widths], x.shape))
    return site.output
