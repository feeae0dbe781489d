"""Non-maximum suppression."""

from collections.abc import Iterator

import numpy as np

from ...graph import Node
from ...layers import NonMaxSuppression
from ...tensor import Array
from .interpreter import on_stored_values
from .selection import overlaps


@on_stored_values(NonMaxSuppression)
def non_max_suppression(
    layer: NonMaxSuppression, node: Node, boxes: Array, scores: Array, *parameters: Array
) -> tuple[Array, ...]:
    indices, kept_scores, counts = (np.zeros(tensor.shape, tensor.info.dtype) for tensor in node.outputs)
    for image, label in np.ndindex(counts.shape):
        for place, (index, score) in enumerate(_kept(layer, boxes[image], scores[image, label], *parameters)):
            indices[image, label, place] = index
            kept_scores[image, label, place] = score
            counts[image, label] += 1
    return indices, kept_scores, counts


def _kept(
    layer: NonMaxSuppression, boxes: Array, scores: Array, iou_threshold: Array, score_threshold: Array, sigma: Array
) -> Iterator[tuple[int, float]]:
    candidates = np.flatnonzero(scores > score_threshold)
    corners = boxes[candidates].T.reshape(2, 2, len(candidates))
    sides = np.concatenate([corners.min(0), corners.max(0)])
    scores = scores[candidates]
    for _ in range(layer.capacity):
        if not (scores > score_threshold).any():
            return
        best = scores.argmax()
        yield candidates[best], scores[best]
        overlap = overlaps(sides[:, best, None], sides)
        if sigma > 0:
            scores = scores * np.exp(np.float32(-0.5) / sigma * overlap * overlap)
        is_dropped = overlap >= iou_threshold if layer.inclusive else overlap > iou_threshold
        scores[is_dropped | ~(scores > score_threshold)] = -np.inf
        scores[best] = -np.inf
