"""Non-maximum suppression, whose outputs are padded with zeros up to the limit."""

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, NonMaxSuppression
from ....core.tensor import FLOAT32, INT32, Encoding
from ...selecting import with_a_box
from ..lowering import real, scalar, zeros
from ..operator import Operator, handles
from ..tensors import encoding_of


@handles("NON_MAX_SUPPRESSION_V4")
def suppression(op: Operator, build: Builder) -> tuple[Tensor, Tensor]:
    indices, _, count = _suppressed(op, build, sigma=Tensor.constant(np.zeros((), FLOAT32)))
    return indices, count


@handles("NON_MAX_SUPPRESSION_V5")
def soft_suppression(op: Operator, build: Builder) -> tuple[Tensor, Tensor, Tensor]:
    indices, scores, count = _suppressed(op, build, sigma=op.input(5))
    return indices, build.convert(scores, encoding_of(op.stored_output(1))), count


def _suppressed(op: Operator, build: Builder, sigma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    boxes = real(build, op.input(0))
    scores = real(build, op.input(1))
    limit = op.size(2, "limit on boxes")
    if scores.info.rank != 1 or boxes.shape != (*scores.shape, 4):
        raise LayerError(f"boxes of {list(boxes.shape)} do not go with scores of {list(scores.shape)}")
    if not limit or scores.info.is_empty:
        return zeros(build, (limit,), Encoding(INT32)), zeros(build, (limit,), Encoding(FLOAT32)), scalar(0)
    indices, kept_scores, count = build.add_many(
        NonMaxSuppression(limit, inclusive=True),
        *with_a_box(build, build.reshape(boxes, (1, *boxes.shape)), build.reshape(scores, (1, 1, *scores.shape))),
        *(build.reshape(real(build, x), ()) for x in (op.input(3), op.input(4), sigma)),
    )
    return build.reshape(indices, [limit]), build.reshape(kept_scores, [limit]), build.reshape(count, ())
