"""Post-processing: layers that pick the best of many scores."""

import math
from dataclasses import dataclass

from ..errors import LayerError
from ..layer import Layer
from ..tensor import COMPLEX64, FLOAT32, INT16, INT32, INT64, DType, TensorInfo
from .checks import check_axes, check_real


@dataclass(frozen=True)
class TopK(Layer):
    """The k largest (or smallest) elements along an axis, best first, and their indices.

    Of equal elements the earlier comes first. NaN is larger than everything.
    """

    k: int
    axis: int
    largest: bool = True
    dtype: DType = INT64

    def infer(self, x: TensorInfo) -> tuple[TensorInfo, ...]:
        check_axes([self.axis], x)
        size = x.shape[self.axis]
        if not 0 <= self.k <= size or x.dtype == COMPLEX64:
            raise LayerError(f"the top {self.k} cannot be taken along axis {self.axis} of {x}")
        if self.dtype not in (INT16, INT32, INT64) or size > 2 ** (8 * self.dtype.itemsize - 1):
            raise LayerError(f"{self.dtype} cannot hold the indices of {size} elements")
        shape = (*x.shape[: self.axis], self.k, *x.shape[self.axis + 1 :])
        return x.with_shape(shape), TensorInfo(shape, self.dtype)


@dataclass(frozen=True)
class NonMaxSuppression(Layer):
    """For each image and class, takes the best box, drops those that overlap it too much, and so on.

    Boxes are [images, boxes, 4], as two opposite corners (y, x, y, x), and scores are [images, classes, boxes].
    Only a score above its threshold counts, and of equal scores the earlier comes first. A box is dropped if its
    intersection over union is above the threshold, or with `inclusive` equal to it. That of a box without area is 0.
    With a sigma above 0, the scores of the others are multiplied by exp(-overlap ** 2 / (2 * sigma)).

    The outputs are the int32 indices and the scores, as [images, classes, capacity] with zero in unused places,
    and the int32 counts, as [images, classes]. A smaller capacity gives the start of what a larger one gives.
    """

    capacity: int
    inclusive: bool = False

    def infer(
        self,
        boxes: TensorInfo,
        scores: TensorInfo,
        iou_threshold: TensorInfo,
        score_threshold: TensorInfo,
        sigma: TensorInfo,
    ) -> tuple[TensorInfo, ...]:
        images, classes, count = scores.shape_of_rank(3, "score tensor")
        if boxes.shape != (images, count, 4) or count < 1:
            raise LayerError(f"boxes of {list(boxes.shape)} do not go with scores of {list(scores.shape)}")
        if not boxes.dtype == scores.dtype == FLOAT32:
            raise LayerError(f"the boxes and scores must be float32, not {boxes.dtype} and {scores.dtype}")
        if not iou_threshold == score_threshold == sigma == TensorInfo((), FLOAT32):
            found = f"{iou_threshold}, {score_threshold} and {sigma}"
            raise LayerError(f"the thresholds and sigma must be float32 scalars, not {found}")
        if self.capacity < 1:
            raise LayerError(f"the capacity is {self.capacity}, but must be at least 1")
        places = (images, classes, self.capacity)
        return TensorInfo(places, INT32), TensorInfo(places, FLOAT32), TensorInfo((images, classes), INT32)


@dataclass(frozen=True)
class DetectionPostProcess(Layer):
    """Decodes an SSD's boxes against their anchors, and drops those that overlap a better one.

    Boxes and anchors are (y, x, height, width), the boxes multiplied by `scales`. The scores may start with a column
    for the background. Regular suppression treats each class alone; the fast kind goes by each box's best class.
    The outputs are corners (top, left, bottom, right), classes, scores and a count. Unused places hold zero.
    """

    max_detections: int
    max_classes_per_detection: int
    detections_per_class: int
    score_threshold: float
    iou_threshold: float
    classes: int
    regular_nms: bool
    scales: tuple[float, ...]

    def infer(self, boxes: TensorInfo, scores: TensorInfo, anchors: TensorInfo) -> tuple[TensorInfo, ...]:
        check_real(boxes, scores, anchors)
        batch, count, coordinates = boxes.shape_of_rank(3, "box tensor")
        if batch != 1 or count < 1 or coordinates < 4 or anchors.shape != (count, 4):
            raise LayerError(f"boxes of {list(boxes.shape)} are not one image's for anchors of {list(anchors.shape)}")
        if self.classes < 1 or scores.shape not in ((1, count, self.classes), (1, count, self.classes + 1)):
            raise LayerError(f"scores of {list(scores.shape)} do not fit {count} boxes of {self.classes} classes")
        limits = [self.max_detections, self.max_classes_per_detection, *[self.detections_per_class] * self.regular_nms]
        if min(limits) < 1:
            raise LayerError(f"the limits on detections are {limits}, but must be at least 1")
        if not 0 < self.iou_threshold <= 1:
            raise LayerError(f"the overlap threshold is {self.iou_threshold}, but must be above 0 and at most 1")
        if len(self.scales) != 4 or not all(0 < scale < math.inf for scale in self.scales):
            raise LayerError(f"the scales are {list(self.scales)}, but must be 4 positive numbers")
        places = self.max_detections * self.max_classes_per_detection
        return tuple(TensorInfo(shape, FLOAT32) for shape in ((1, places, 4), (1, places), (1, places), (1,)))
