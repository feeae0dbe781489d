"""The standard's Attention, in its usual forms. All others come from onnx's definition."""

import math

from ....core.graph import Tensor
from ....core.layers import Attention, Builder, ComparisonOperation, Pad, ReduceOperation
from ....core.tensor import BOOL, FLOAT32
from ..operator import Operator, handles
from .attention import by_heads, joined_heads
from .common import ADD, cast, constant, coordinates


def _is_usual(op: Operator) -> bool:
    has_window = max(op.integer("left_window_size", -1), op.integer("right_window_size", -1)) >= 0
    is_wide = op.input_type(0).itemsize > 4 or op.integer("softmax_precision", 1) != 1
    return not (has_window or is_wide or op.has(input=6) or op.wants(3) or op.real("softcap", 0))


@handles("Attention", only=_is_usual)
def standard_attention(op: Operator, build: Builder) -> list[Tensor]:
    op.ignore("qk_matmul_output_mode", "q_num_heads", "kv_num_heads")
    query, key, value = op.inputs(3)
    if is_flat := query.info.rank == 3:
        query = by_heads(build, query, op.integer("q_num_heads"))
        key, value = (by_heads(build, x, op.integer("kv_num_heads")) for x in (key, value))
    (_, _, length, width), added = query.info.shape_of_rank(4, "query"), key.info.shape_of_rank(4, "key")[2]
    if op.has(input=4):
        key, value = build.concat([op.input(4), key], 2), build.concat([op.input(5), value], 2)
    total = key.shape[2]
    ends = build.sizes([total])
    if op.flag("is_causal"):
        ends = build.binary(ADD, coordinates((length,), 0), total - added + 1)
    biases = [_bias(op, build, total)] if op.has(input=3) else []
    heads = (cast(build, x, FLOAT32) for x in (query, key, value))
    y = build.add(Attention(op.real("scale", 1 / math.sqrt(width))), *heads, ends, *biases)
    if biases:
        y = build.select(_sees_a_key(build, biases[0], ends), y, 0)
    return [cast(build, joined_heads(build, y) if is_flat else y, query.info.dtype), key, value]


def _bias(op: Operator, build: Builder, total: int) -> Tensor:
    """From opset 24 on, a mask that is too short hides the last keys."""
    mask = op.input(3)
    if mask.info.dtype == BOOL:
        mask = build.select(mask, constant(0, FLOAT32), -math.inf)
    bias, missing = cast(build, mask, FLOAT32), total - mask.shape[-1] if op.opset >= 24 else 0
    return build.add(Pad((*[(0, 0)] * (bias.info.rank - 1), (0, missing)), -math.inf), bias) if missing > 0 else bias


def _sees_a_key(build: Builder, bias: Tensor, ends: Tensor) -> Tensor:
    """For each query. One that sees none gives zeros."""
    is_early = build.compare(ComparisonOperation.LESS, build.positions(bias.shape[-1]), build.reshape(ends, (-1, 1)))
    is_seen = build.select(is_early, build.compare(ComparisonOperation.NOT_EQUAL, bias, -math.inf), 0)
    return build.reduce(ReduceOperation.MAX, is_seen, [-1])
