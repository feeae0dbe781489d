"""Gathering. Each kind says how the data and the indices move along the output's axes; one kernel does the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ....layers import Gather, GatherElements, GatherNd
from ....tensor import Shape
from ...reference.indexing import checked
from ...views import View
from ..codegen.kernel import KernelWriter, innermost, locate
from ..site import Site, generates


@generates(Gather)
def gather(layer: Gather, site: Site) -> View:
    (x, indices), axis, batch = site.inputs, layer.axis, layer.batch_dims
    strides = (*x.strides[:axis], *[0] * (len(indices.shape) - batch), *x.strides[axis + 1 :])
    index_strides = (*indices.strides[:batch], *[0] * (axis - batch), *indices.strides[batch:])
    return _gather(site, strides, index_strides, [axis])


@generates(GatherNd)
def gather_nd(layer: GatherNd, site: Site) -> View:
    (x, indices), batch = site.inputs, layer.batch_dims
    end = batch + indices.shape[-1]
    strides = (*x.strides[:batch], *[0] * (len(indices.shape) - 1 - batch), *x.strides[end:])
    return _gather(site, strides, indices.strides[:-1], range(batch, end))


@generates(GatherElements)
def gather_elements(layer: GatherElements, site: Site) -> View:
    x, indices = site.inputs
    strides = tuple(0 if axis == layer.axis else stride for axis, stride in enumerate(x.strides))
    return _gather(site, strides, indices.strides, [layer.axis])


def _gather(site: Site, strides: Shape, index_strides: Shape, picked_axes: Sequence[int]) -> View:
    """The indices stay the same along the last axes, which `index_strides` leaves out. Vectors lie along those."""
    (x, indices), shape = site.inputs, site.result.shape
    source = replace(x, shape=shape, strides=strides)
    picks = replace(indices, shape=shape, strides=(*index_strides, *[0] * (len(shape) - len(index_strides))))
    code = site.kernel(source, picks) if innermost(picks)[1] == 0 else KernelWriter(site.device, 1)
    with site.each_vector(code, site.result.size) as at:
        offsets = [locate(source, at)]
        for position, axis in enumerate(picked_axes):
            place = locate(picks, at) + (f" + {position * indices.strides[-1]}" if position else "")
            index = _in_range(site, code, f"{code.pointer(picks)}[{place}]", x.shape[axis])
            offsets.append(f"{index} * {x.strides[axis]}")
        site.finish(code, at, code.read(x.dtype, " + ".join([code.pointer(x), *offsets]), innermost(source)[1]))
    return site.output


def _in_range(site: Site, code: KernelWriter, stored: str, size: int) -> str:
    """An index counted from the start. One that is out of range is recorded for the host, and ends the work-item."""
    index = code.declare("long", f"convert_long_sat({stored})")
    with code.block(f"if ({index} < -{size} || {index} >= {size})"):
        # The record's first value, 0, is in range.
        code.line(f"*{code.pointer(site.record(1, partial(checked, size=size)))} = {index};")
        code.line("return;")
    return code.index(f"{index} < 0 ? {index} + {size} : {index}")
