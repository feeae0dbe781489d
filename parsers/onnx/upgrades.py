"""Restates the operators of opsets 1 to 6 in the forms that later opsets gave them, which the handlers read."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from onnx import TensorProto, helper

from ...core.errors import LayerError, UnsupportedError
from ...core.graph import Tensor
from ...core.layers import Builder, positive_axis
from .operator import Operator
from .scope import qualified

Upgrade: TypeAlias = Callable[[Operator, Builder], Operator]

_BROADCASTING = ("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less")
_IDLE = ("consumed_inputs", "output_sequence", "broadcast")
"""Attributes that only allowed something: to reuse an input's memory, to leave out an output, to broadcast."""


def upgraded(op: Operator, build: Builder) -> Operator:
    if qualified(op.node.domain, op.kind) != op.kind or op.opset >= 7:
        return op
    if op.kind in _UPGRADES:
        changed_in, upgrade = _UPGRADES[op.kind]
        op = upgrade(op, build) if op.opset < changed_in else op
    return _with(op, without=_IDLE)


def _with(op: Operator, without: tuple[str, ...] = (), **attributes: object) -> Operator:
    kept = {name: attribute for name, attribute in op.attributes.items() if name not in without}
    return replace(op, attributes=kept | {name: helper.make_attribute(name, x) for name, x in attributes.items()})


def _placed(op: Operator, build: Builder, axis: int) -> Operator:
    """The second input's axes line up with the first one's from `axis` on, and not from the end."""
    x, y = op.inputs(2)
    trailing = x.info.rank - positive_axis(axis, x.info.rank) - y.info.rank
    if trailing < 0:
        raise LayerError(f"{list(y.shape)} does not fit into {list(x.shape)} from axis {axis} on")
    return replace(op, values=[x, build.reshape(y, y.shape + (1,) * trailing), *op.values[2:]])


def _broadcast_from_axis(op: Operator, build: Builder) -> Operator:
    if op.flag("broadcast") and op.has("axis") and op.input(1).info.size != 1:
        op = _placed(op, build, op.integer("axis"))
    return _with(op, without=("axis",))


def _slope_on_channels(op: Operator, build: Builder) -> Operator:
    x, slope = op.inputs(2)
    return _placed(op, build, 1) if slope.info.rank == 1 and x.info.rank > 2 else op


def _type_by_name(op: Operator, build: Builder) -> Operator:
    return _with(op, to=op.choice("to", dict(TensorProto.DataType.items())))


def _whole_power(op: Operator, build: Builder) -> Operator:
    if (power := op.real("p", 2)) != int(power):
        raise UnsupportedError(f"its p is {power}, but must be a whole number")
    return _with(op, p=int(power))


def _tiles_on_one_axis(op: Operator, build: Builder) -> Operator:
    if not op.has(input=2):  # Exporters wrote the later form before it had an opset.
        return op
    x = op.input()
    repeats = np.ones(x.info.rank, np.int64)
    repeats[positive_axis(op.integer("axis", input=2), x.info.rank)] = op.integer("tiles", input=1)
    return replace(op, values=[x, Tensor.constant(repeats)])


def _scales_by_axis(op: Operator, build: Builder) -> Operator:
    if op.has("scales"):
        return op
    sides = ("height_scale", "width_scale")
    return _with(op, without=sides, scales=[1.0, 1.0, *map(op.real, sides)])


_UPGRADES: dict[str, tuple[int, Upgrade]] = {
    **dict.fromkeys(_BROADCASTING, (7, _broadcast_from_axis)),
    **dict.fromkeys(("LpPool", "GlobalLpPool"), (2, _whole_power)),
    "Cast": (6, _type_by_name),
    "Concat": (4, lambda op, build: _with(op, axis=op.integer("axis", 1))),
    "PRelu": (7, _slope_on_channels),
    "Pad": (2, lambda op, build: _with(op, without=("paddings",), pads=op.integers("paddings"))),
    "Selu": (6, lambda op, build: _with(op, alpha=op.real("alpha", 1.6732), gamma=op.real("gamma", 1.0507))),
    "Tile": (6, _tiles_on_one_axis),
    "Upsample": (7, _scales_by_axis),
}
"""For each operator, the opset that changed it, and what restates the form before that."""
