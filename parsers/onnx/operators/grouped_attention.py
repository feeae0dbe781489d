"""ONNX Runtime's attention for language models, which keeps a cache of keys and values."""

from ....core.errors import UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Activation, ActivationFunction, Builder, ComparisonOperation, Gather, Softmax
from ....core.tensor import FLOAT32, INT64
from ..operator import MICROSOFT, Operator, handles
from .attention import LOWEST, by_heads, joined_heads, rotated, scaled_scores
from .common import ADD, DIV, MINIMUM, MUL, SUB, along, cast, coordinates, filled, padded
from .matrices import multiply


@handles("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(op: Operator, build: Builder) -> list[Tensor]:
    """Several query heads share each key head. Each sample has filled its own length of the cache."""
    if any(op.flag(name) for name in ("qk_output", "sliding_window_cache")) or op.integer("smooth_softmax", 0) > 0:
        raise UnsupportedError("qk_output, sliding_window_cache and smooth_softmax are not supported")
    heads = (op.integer("num_heads"), *[op.integer("kv_num_heads")] * 2)
    if op.has(input=1):
        query, key, value = (by_heads(build, x, count) for x, count in zip(op.inputs(3), heads, strict=True))
    else:
        query, key, value = build.split(by_heads(build, op.input(), sum(heads)), 1, heads)
    length, total = query.shape[2], op.integer("total_sequence_length", input=6)
    ends = build.binary(ADD, build.reshape(cast(build, op.input(5), INT64), (query.shape[0], 1)), 1)
    # A first prompt is padded on the right, so its tokens start at 0 however many of them count.
    starts = filled(build, ends.shape, 0, INT64) if length == total else build.binary(SUB, ends, length)
    positions, is_interleaved = build.binary(ADD, starts, coordinates((length,), 0)), op.flag("rotary_interleaved")
    op.ignore(7, 8)  # The tables count only with do_rotary.
    if op.flag("do_rotary"):
        query, key = (rotated(build, x, positions, (op.input(7), op.input(8)), is_interleaved) for x in (query, key))
    cache = [_appended(build, op.optional(index), new, starts, total) for index, new in ((3, key), (4, value))]
    key, value = (build.slice(x, {2: slice(total)}) for x in cache)
    return [_attend_in_groups(op, build, (query, key, value), positions, ends), *cache]


def _appended(build: Builder, past: Tensor | None, new: Tensor, starts: Tensor, total: int) -> Tensor:
    """Each sample's past up to its start, then what is new, and zeros after that."""
    held, added = past.shape[2] if past else 0, new.shape[2]
    rows = padded(build, build.concat([past, new], 2) if past else new, [(0, 0), (0, 0), (0, 1), (0, 0)])
    places = coordinates((max(held, total),), 0)
    later = build.binary(MINIMUM, build.binary(ADD, build.binary(SUB, places, starts), held), held + added)
    sources = build.select(build.compare(ComparisonOperation.LESS, places, starts), places, later)
    return build.add(Gather(2, batch_dims=1), rows, sources)


def _attend_in_groups(
    op: Operator, build: Builder, heads: tuple[Tensor, ...], positions: Tensor, ends: Tensor
) -> Tensor:
    """The heads of a group are stacked like one longer sequence, so that the keys need no copies."""
    query, key, value = (cast(build, x, FLOAT32) for x in heads)
    (batch, groups, total, width), length = key.shape, query.shape[2]
    scores = scaled_scores(op, build, build.reshape(query, (batch, groups, -1, width)), key)
    scores = build.reshape(scores, (batch, -1, length, total))
    if (cap := op.real("softcap", 0)) > 0:
        scores = build.binary(MUL, build.add(Activation(ActivationFunction.TANH), build.binary(DIV, scores, cap)), cap)
    scores = build.binary(ADD, scores, cast(build, op.input(10), FLOAT32)) if op.has(input=10) else scores
    keys, ends = coordinates((total,), 0), along(build, ends, 0, 4)
    if op.flag("causal", True):
        ends = build.binary(ADD, build.reshape(positions, (batch, 1, length, 1)), 1)
    is_seen = build.compare(ComparisonOperation.LESS, keys, ends)
    if (window := op.integer("local_window_size", -1)) >= 0:
        is_near = build.compare(ComparisonOperation.GREATER_OR_EQUAL, keys, build.binary(SUB, ends, window))
        is_seen = build.select(is_near, is_seen, 0)
    shares = build.add(Softmax(3), build.select(is_seen, scores, LOWEST))
    y = multiply(build, build.reshape(shares, (batch, groups, -1, total)), value)
    return cast(build, joined_heads(build, build.reshape(y, query.shape)), heads[0].info.dtype)
