"""Sorting, and the suppression of overlapping boxes."""

import numpy as np

from ...arithmetic import decode
from ...graph import Node
from ...layers import DetectionPostProcess, TopK
from ...tensor import FLOAT32, FLOAT64, INT64, Array
from .interpreter import on_stored_values


@on_stored_values(TopK)
def top_k(layer: TopK, node: Node, x: Array) -> tuple[Array, Array]:
    keys = decode(x, node.inputs[0].info)
    order = descending(keys, layer.axis) if layer.largest else keys.argsort(layer.axis, kind="stable")
    best = order.take(np.arange(layer.k), layer.axis)
    return np.take_along_axis(x, best, layer.axis), best.astype(layer.dtype)


def descending(keys: Array, axis: int = -1) -> Array:
    """The order from the largest down, in which equals keep their places. Negating would not do for integers."""
    return np.asarray(keys.shape[axis] - 1 - np.flip(np.flip(keys, axis).argsort(axis, kind="stable"), axis))


@on_stored_values(DetectionPostProcess)
def detection_post_process(layer: DetectionPostProcess, node: Node, *inputs: Array) -> tuple[Array, ...]:
    encoded, scores, anchors = (real.astype(FLOAT32) for real in map(decode, inputs, node.input_infos))
    corners, scores = _corners(encoded[0, :, :4], anchors, layer.scales), scores[0, :, -layer.classes :]
    boxes, classes = (_regular if layer.regular_nms else _fast)(layer, corners, scores)
    # A box has a row of places, one for each class that it may be listed under. Regular suppression has no rows.
    row = 1 if layer.regular_nms else layer.max_classes_per_detection
    places = np.arange(len(boxes))[:, None] * row + np.arange(classes.shape[1])
    found = corners[boxes[:, None]], classes, scores[boxes[:, None], classes]
    outputs = [np.zeros(tensor.shape, FLOAT32) for tensor in node.outputs[:3]]
    for output, values in zip(outputs, found, strict=True):
        output[0, places] = values
    return (*outputs, np.array([len(boxes)], FLOAT32))


def _corners(encoded: Array, anchors: Array, scales: tuple[float, ...]) -> Array:
    moves = encoded.astype(FLOAT64) / np.array(scales, FLOAT32)
    centres = (moves[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(FLOAT32)
    halves = (np.exp(moves[:, 2:]) * anchors[:, 2:] / 2).astype(FLOAT32)
    return np.concatenate([centres - halves, centres + halves], 1)


def _fast(layer: DetectionPostProcess, corners: Array, scores: Array) -> tuple[Array, Array]:
    """The boxes that are kept, and a row of the best classes of each."""
    boxes = _suppressed(layer, corners, scores.max(1), layer.max_detections)
    return boxes, descending(scores[boxes])[:, : layer.max_classes_per_detection]


def _regular(layer: DetectionPostProcess, corners: Array, scores: Array) -> tuple[Array, Array]:
    """The best of the boxes that any class keeps, and for each a row of that one class."""
    kept = [_suppressed(layer, corners, column, layer.detections_per_class) for column in scores.T]
    boxes, classes = np.concatenate(kept), np.repeat(np.arange(layer.classes), list(map(len, kept)))
    best = descending(scores[boxes, classes])[: layer.max_detections]
    return boxes[best], classes[best, None]


def _suppressed(layer: DetectionPostProcess, corners: Array, scores: Array, most: int) -> Array:
    """Takes the best box, drops those that overlap it too much, and so on."""
    candidates = np.flatnonzero(scores >= np.float32(layer.score_threshold))
    candidates = candidates[descending(scores[candidates])]
    # A row for each side, since NumPy is slow along a short last axis.
    sides, is_open, kept = corners[candidates].T.copy(), np.ones(len(candidates), bool), list[int]()
    while is_open.any() and len(kept) < min(most, layer.max_detections):
        best = is_open.argmax()
        kept.append(candidates[best])
        is_open[best] = False
        is_open &= ~(overlaps(sides[:, best, None], sides) > np.float32(layer.iou_threshold))
    return np.array(kept, INT64)


def overlaps(box: Array, others: Array) -> Array:
    """Intersection over union, which is 0 for a box without area."""
    area, areas = ((sides[2:] - sides[:2]).prod(0) for sides in (box, others))
    shared = np.maximum(np.minimum(box[2:], others[2:]) - np.maximum(box[:2], others[:2]), 0).prod(0)
    return np.where((area > 0) & (areas > 0), shared / (area + areas - shared), 0)
