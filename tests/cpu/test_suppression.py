"""Non-maximum suppression, and the detection that is built on it."""

import numpy as np

from armnn.core.graph import Tensor
from armnn.core.layers import DetectionPostProcess, NonMaxSuppression, Transpose
from support.graphs import constant, quantized


def test_suppression(cases, target):
    """On a grid, so that scores tie, overlaps meet the threshold, and some boxes have no area."""
    sizes = cases.mixed([1, 3, 15, 16, 17, 70], [1, 5, 90], [False, True], [2, -np.inf, 2, 9])
    for count, capacity, inclusive, threshold in sizes:
        boxes = cases.input((2, 4, count), value=cases.rng.integers(0, 5, (2, 4, count)))
        scores = cases.input((2, count, 3), value=cases.rng.integers(0, 9, (2, count, 3)))
        strided = [cases.add(Transpose((0, 2, 1)), x) for x in (boxes, scores)]
        parameters = constant(0.5), cases.input((), value=threshold), constant(0)
        cases.add(NonMaxSuppression(capacity, inclusive), *strided, *parameters)
    cases.check(target)


def test_soft_suppression_and_values_that_are_not_finite(cases, target):
    for sigma in (0, 0.3):
        boxes, scores = cases.input((1, 50, 4)), cases.input((1, 2, 50))
        cases.values[boxes][0, :3, 1] = [np.nan, np.inf, -np.inf]
        cases.values[scores][0, :, :6] = [3, 2.9, 2.8, np.nan, np.inf, -np.inf]
        cases.add(NonMaxSuppression(40), boxes, scores, constant(0.6), constant(0.1), cases.input((), value=sigma))
    cases.check(target)


def test_detection(cases):
    """Quantized scores tie, and meet the threshold. Some anchors are inside out."""
    forms = [(False, 1, 1), (False, 2, 1), (False, 6, 1), (True, 1, 2), (True, 2, 50)]
    encodings = [np.float32, quantized(np.uint8, 1 / 256), quantized(np.int8, 1 / 16)]
    options = cases.mixed(forms, encodings, [1, 9, 70], [0.125, 0.875, 99], [0, 1], count=10)
    for (regular, per_box, per_class), encoding, count, threshold, background in options:
        layer = DetectionPostProcess(12, per_box, per_class, threshold, 0.3, 4, regular, (10.0, 9.0, 5.0, 4.0))
        anchors = Tensor.constant(np.float32(cases.rng.uniform(-0.1, 0.7, (count, 4))))
        boxes = cases.input((1, count, 4 + 2 * background), encoding)
        cases.add(layer, boxes, cases.input((1, count, 4 + background), encoding), anchors)
    cases.check()
