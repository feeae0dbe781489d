"""Data movement. Most of it is only another view; the rest asks its inputs' producers to write in place."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ....arithmetic import encode
from ....graph import Tensor
from ....layers import BroadcastTo, Concat, Fill, Pad, Padding, Reshape, Slice, Tile, Transpose
from ....sizes import same
from ....tensor import Array, DType, Shape
from ...views import View, dense_strides
from ..kernels.indexed import CheckShape
from .plan import Launcher, Lowerer, Site, lowers, prepares


@prepares(Reshape)
def reshape(layer: Reshape, site: Site, plan: Lowerer) -> Launcher:
    (x,) = site.inputs
    if (requested := plan.requested_place(site.output)) and (place := requested.reshaped(x.shape)):
        plan.request_place(x, place)

    def launch() -> None:
        if view := plan.view(x).reshaped(layer.shape):
            plan.bind(site.output, view)
        else:
            dense = plan.output(site.output, plain=True)
            plan.copy(plan.view(x), replace(dense, shape=x.shape, strides=dense_strides(x.shape)), x.info.dtype)

    return launch


@prepares(Transpose)
def transpose(layer: Transpose, site: Site, plan: Lowerer) -> Launcher:
    (x,) = site.inputs
    if requested := plan.requested_place(site.output):
        plan.request_place(x, requested.transposed(np.argsort(layer.permutation).tolist()))

    def launch() -> None:
        plan.bind(site.output, plan.view(x).transposed(layer.permutation))

    return launch


@lowers(Slice)
def strided_slice(layer: Slice, site: Site, plan: Lowerer) -> None:
    plan.bind(site.output, plan.view(site.inputs[0]).part(layer.start, layer.size, layer.step))


@lowers(BroadcastTo)
def broadcast_to(layer: BroadcastTo, site: Site, plan: Lowerer) -> None:
    plan.bind(site.output, plan.view(site.inputs[0]).broadcast(layer.shape))


@lowers(Tile)
def tile(layer: Tile, site: Site, plan: Lowerer) -> None:
    source, output = plan.view(site.inputs[0]), plan.output(site.output, plain=True)
    shape = tuple(size for pair in zip(layer.repeats, source.shape, strict=True) for size in pair)
    repeated = replace(source, shape=shape, strides=tuple(each for stride in source.strides for each in (0, stride)))
    plan.copy(repeated, replace(output, shape=shape, strides=dense_strides(shape)), site.result.dtype)


@prepares(Concat)
def concat(layer: Concat, site: Site, plan: Lowerer) -> Launcher:
    output, start, parts = plan.output(site.output), 0, []
    for x in site.inputs:
        parts.append(output.along(layer.axis, start, x.shape[layer.axis]))
        plan.request_place(x, parts[-1])
        start += x.shape[layer.axis]

    def launch() -> None:
        for x, part in zip(site.inputs, parts, strict=True):
            plan.copy(plan.view(x), part, x.info.dtype)

    return launch


@prepares(Pad)
def pad(layer: Pad, site: Site, plan: Lowerer) -> Launcher:
    (x,), output = site.inputs, plan.output(site.output)
    inside = interior(output, layer.widths, x.shape)
    plan.request_place(x, inside)

    def launch() -> None:
        plan.copy(plan.view(x), inside, x.info.dtype)
        fill_border(plan, output, layer.widths, np.array(layer.value).astype(x.info.dtype))

    return launch


@lowers(Fill)
def fill(layer: Fill, site: Site, plan: Lowerer) -> None:
    plan.launch(CheckShape(layer.shape), [plan.dense(site.inputs[0]), plan.fault], 1)
    plan.bind(site.output, View.constant(encode(np.array(layer.value), site.result)).broadcast(layer.shape))


@dataclass(frozen=True)
class Staging:
    """A kernel's input as it needs it: padded with real zero, and held in the type that it computes on."""

    x: Tensor
    padding: Padding
    view: View

    @classmethod
    def of(cls, x: Tensor, padding: Padding, dtype: DType) -> Self:
        return cls(
            x, padding, View.new(tuple(size + sum(pair) for size, pair in zip(x.shape, padding, strict=True)), dtype)
        )

    def request(self, plan: Lowerer) -> None:
        if not same(self.view.shape, self.x.shape) or self.view.dtype != self.x.info.dtype:
            plan.request_place(self.x, interior(self.view, self.padding, self.x.shape))

    def is_matched_by(self, view: View) -> bool:
        return same(view.shape, self.view.shape) and view.dtype == self.view.dtype and view.has_rows

    def fill(self, plan: Lowerer) -> View:
        info = self.x.info
        plan.copy(plan.view(self.x), interior(self.view, self.padding, info.shape), info.dtype)
        fill_border(plan, self.view, self.padding, np.array(info.zero_point, info.dtype))
        return self.view


def interior(padded: View, widths: Padding, shape: Shape) -> View:
    return padded.part([before for before, _ in widths], shape)


def fill_border(plan: Lowerer, padded: View, widths: Padding, value: Array) -> None:
    constant = View.constant(value)
    for axis, (before, after) in enumerate(widths):
        size = padded.shape[axis]
        plan.copy(constant, padded.along(axis, 0, before), value.dtype)
        plan.copy(constant, padded.along(axis, size - after, after), value.dtype)
        padded = padded.along(axis, before, size - before - after)
