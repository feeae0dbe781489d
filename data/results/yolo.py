"""The YOLO family, which gives one table with a row for each box.

yolov5       [1, 3 * cells, 5 + classes]   centre, size, objectness, scores
yolov8       [1, 4 + classes, cells]       centre, size, scores; yolov8-pose adds x, y and a score for each joint
yolox        [1, cells, 5 + classes]       as yolov5, but the centre is an offset in its cell and the size a logarithm
yolo-nms     [1, boxes, 6]                 corners, score, class
"""

import math
from dataclasses import dataclass

import numpy as np

from ..interface import Interface
from ..shapes import Shape
from ..values import Array, Arrays, is_real
from .boxes import Candidates, Detector, are_corners, are_scores, unit_of
from .view import Head

STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
"""Of the grids: the usual ones, those of the P6 and P2 models, and those of the tiny ones."""
ANCHORS = 3
MASK_COEFFICIENTS = 32
"""The columns that a model for instance masks adds to each row."""
MOST_SUPPRESSED_ROWS = 1000
LARGEST_LOGARITHM = 10
Size = tuple[int, int]


@dataclass(frozen=True)
class Yolo(Detector):
    output: str
    layout: str
    size: Size
    is_transposed: bool
    count: int | None

    @property
    def classes(self) -> int | None:
        return self.count

    @property
    def takes_any_count(self) -> bool:
        return self.count is None

    @property
    def usual_resize(self) -> str:
        return "letterbox"

    def candidates(self, real: Arrays, is_named: bool) -> Candidates | None:
        table = real[self.output][0]
        rows = table.T if self.is_transposed else table
        if self.count is None:
            return self._suppressed(rows, is_named)
        first = 4 if self.layout.startswith("yolov8") else 5
        boxes, scores = rows[:, :4], rows[:, first : first + self.count]
        if not are_scores(rows[:, 4 : first + self.count]):
            return None
        if self.layout == "yolox" and _are_offsets(boxes, grid := _grid(len(rows), self.size)):
            boxes = np.hstack([boxes[:, :2] + grid[:, :2], np.exp(boxes[:, 2:])]) * grid[:, 2:]
        # With decoded boxes, YOLOX's shape is also that of YOLOv6, and of a YOLOv8 that has been transposed.
        elif not is_named and (self.layout == "yolox" or np.any(boxes[:, 2:] < -0.05)):
            return None
        unit = unit_of(boxes[:, :2], self.size)
        centres, sizes = boxes[:, :2] / unit, boxes[:, 2:] / unit
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
        if self.layout == "yolov8-pose":
            return Candidates.best_of(corners, scores, rows[:, 4 + self.count :].reshape(len(rows), -1, 3) / (*unit, 1))
        return Candidates.best_of(corners, scores * rows[:, 4:5] if first == 5 else scores)

    def _suppressed(self, rows: Array, is_named: bool) -> Candidates | None:
        corners, scores, classes = rows[:, :4], rows[:, 4], rows[:, 5]
        are_numbers = np.all(classes == np.rint(classes)) and np.all(classes >= 0)
        if not (are_scores(scores) and (is_named or (are_numbers and are_corners(corners[scores > 0])))):
            return None
        return Candidates(corners / np.tile(unit_of(corners, self.size), 2), scores, np.rint(classes), True)


def yolos(interface: Interface, layout: str | None) -> dict[str, Head]:
    """The one output that has this layout, or without one, that whose shape tells its own."""
    if (picture := interface.picture) is None:
        return {}
    size = picture["W"], picture["H"]
    shapes = {name: info.shape for name, info in interface.outputs.items() if is_real(info)}
    has_masks = any(len(shape) == 4 and MASK_COEFFICIENTS in (shape[1], shape[3]) for shape in shapes.values())
    tables = {name: shape[1:] for name, shape in shapes.items() if len(shape) == 3 and shape[0] == 1}
    if len(tables) != 1:
        return {}
    ((name, table),) = tables.items()
    layout = layout or _layout_of(table, size, channels_first=list(picture)[1] == "C")
    if layout is None or 0 in table:
        return {}
    is_transposed = layout.startswith("yolov8") and (_strides(table[1], size) is not None or table[1] > table[0])
    rows, columns = table[::-1] if is_transposed else table
    if layout == "yolo-nms":
        return {name: Yolo(name, layout, size, False, None)} if columns >= 6 else {}
    count = columns - (4 if layout.startswith("yolov8") else 5) - MASK_COEFFICIENTS * has_masks
    if layout == "yolov8-pose":
        count = len(interface.metadata.labels.get(name, ())) or 1
        if columns <= 4 + count or (columns - 4 - count) % 3:
            return {}
    if count < 1 or (layout == "yolox" and _strides(rows, size) is None):
        return {}
    return {name: Yolo(name, layout, size, is_transposed, count)}


def yolox_output(interface: Interface) -> bool:
    return any(isinstance(head, Yolo) and head.layout == "yolox" for head in yolos(interface, None).values())


def _layout_of(table: Shape, size: Size, channels_first: bool) -> str | None:
    """The number of rows follows from the input's size, which no other kind of output has by chance."""
    rows, columns = table
    if _strides(columns, size) and columns > rows:
        return "yolov8"
    if _strides(rows, size) and rows > columns:
        return "yolox"
    if rows % ANCHORS == 0 and _strides(rows // ANCHORS, size) and rows > columns:
        return "yolov5"
    # TensorFlow's models have such rows too, with y before x.
    return "yolo-nms" if columns == 6 and rows <= MOST_SUPPRESSED_ROWS and channels_first else None


def _strides(cells: int, size: Size) -> tuple[int, ...] | None:
    def count(stride: int) -> int:
        return math.prod(math.ceil(side / stride) for side in size)

    return next((strides for strides in STRIDES if sum(map(count, strides)) == cells), None)


def _grid(cells: int, size: Size) -> Array:
    """The column, the row and the stride of each cell."""
    grids = []
    for stride in _strides(cells, size) or ():
        y, x = np.indices([math.ceil(side / stride) for side in size[::-1]]).reshape(2, -1)
        grids.append(np.stack([x, y, np.full_like(x, stride)], axis=1))
    return np.concatenate(grids)


def _are_offsets(boxes: Array, grid: Array) -> bool:
    """Sizes in pixels are larger than any logarithm, and centres in shares of the picture follow their cells."""
    follow = np.corrcoef(boxes[:, 1], grid[:, 1] * grid[:, 2])[0, 1] > 0.9
    return not (follow or np.any(boxes[:, 2:] > LARGEST_LOGARITHM))
