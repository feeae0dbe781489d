"""Attention, and appending to its cache."""

from typing import Any

import numpy as np

from ....layers import Append, Attention
from ....sizes import is_open
from ....tensor import FLOAT32
from ...views import View
from ..kernels.attention import AppendRows, AttendInTiles, AttendSingly, AttentionOperands
from ..kernels.kernel import Axis
from .loops import axes_of
from .plan import Lowerer, Site, lowers

FEW_QUERIES = 4
"""Up to so many, a tile would be mostly idle."""


@lowers(Attention)
def attention(layer: Attention, site: Site, plan: Lowerer) -> None:
    queries, keys, values = map(plan.rows, site.inputs[:3])
    (batch, heads, length, width), (_, groups, total, _) = queries.shape, keys.shape
    ends = plan.stored(site.inputs[3]).broadcast((batch, length))
    bias = plan.stored(site.inputs[4]) if site.inputs[4:] else View.constant(np.zeros((), FLOAT32))
    bias = bias.broadcast((batch, heads, length, total))
    requested = plan.requested_place(site.output)
    output = plan.output(site.output, plain=bool(requested and requested.dtype != FLOAT32))

    def along(count: int, axis: int, step: int = 1, shared: int = 0, own_end: int = 0) -> Axis:
        """`step` heads of the queries at a time, and `shared` of the keys and values."""
        strides = AttentionOperands(
            queries=step * queries.strides[axis],
            keys=shared * keys.strides[axis],
            values=shared * values.strides[axis],
            ends=own_end,
            bias=step * bias.strides[axis],
            scratch=0,
            finishing=[step * output.strides[axis]],
        )
        return Axis(count, tuple(strides))

    by_key = AttentionOperands(0, keys.strides[2], values.strides[2], 0, bias.strides[3], 0, [0])
    common: dict[str, Any] = {
        "batch": along(batch, 0, shared=1, own_end=ends.strides[0]),
        "groups": along(groups, 1, step=heads // groups, shared=1),
        "heads": along(int(heads // groups), 1),
        "queries": along(length, 2, own_end=ends.strides[1]),
        "keys": Axis(total, tuple(by_key)),
        "width": int(width),
        "value_width": int(values.shape[3]),
        "scale": layer.scale,
        "window": layer.window,
        "cap": layer.cap,
        "has_bias": bool(site.inputs[4:]),
    }
    target = plan.target
    kernel: AttendSingly | AttendInTiles
    if not is_open(length) and length <= FEW_QUERIES:
        kernel = AttendSingly(**common, lanes=target.lanes)
    else:
        # Registers: rows * vectors sums, the vectors that they share, and a broadcast.
        vectors = 4 if target.multiplies_by_lane else 2
        kernel = AttendInTiles(
            **common, lanes=vectors * target.lanes, rows=min(8, (target.registers - 2) // vectors - 1)
        )
    scratch = View.new((kernel.scratch_size,), FLOAT32)
    scratch.buffer.is_private = True
    multiplies = layer.multiplies(tuple(x.info for x in site.inputs), site.result)
    operands = AttentionOperands(queries, keys, values, ends, bias, scratch, [output])
    plan.launch(kernel, operands, 2 * multiplies // target.lanes, multiplies)


@lowers(Append)
def append(layer: Append, site: Site, plan: Lowerer) -> None:
    past, new = map(plan.rows, site.inputs[:2])
    starts = plan.stored(site.inputs[2])
    requested = plan.requested_place(site.output)
    output = plan.output(site.output, plain=bool(requested and requested.dtype != past.dtype))
    *axes, rows = axes_of(output.shape[:3], past.strides, new.strides, (*starts.strides, 0, 0), output.strides)
    is_in_place = past.is_same_as(output.along(2, 0, past.shape[2]))
    kernel = AppendRows(tuple(axes), rows, past.shape[2], new.shape[2], output.shape[3], is_in_place)
    plan.launch(kernel, [past, new, starts, output], (new if is_in_place else output).size // plan.target.lanes)
