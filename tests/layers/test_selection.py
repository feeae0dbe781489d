"""TopK, NonMaxSuppression and DetectionPostProcess."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from armnn.core.graph import Tensor
from armnn.core.layers import DetectionPostProcess, NonMaxSuppression, TopK
from support.graphs import assert_same, constant, quantized, random_array, variable
from support.oracles import run_layer, run_litert, run_onnx


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(("k", "axis"), [(1, 0), (4, 1), (9, 1), (2, 2)])
def test_top_k_with_ties(rng, dtype, largest, k, axis):
    x = rng.integers(-3, 3, (3, 9, 4)).astype(dtype)
    expected = run_onnx("TopK", x, np.array([k]), outputs=2, axis=axis, largest=largest)
    for ours, theirs in zip(run_layer(TopK(k, axis, largest), x), expected, strict=True):
        assert_same(ours, theirs)


def test_top_k_at_the_ends_of_a_type():
    values, indices = run_layer(TopK(3, 0), np.array([-128, 127, 0, 127], np.int8))
    assert (values.tolist(), indices.tolist()) == ([127, 127, 0], [1, 3, 2])


@pytest.mark.parametrize(
    ("regular", "per_box", "per_class"), [(False, 1, 1), (False, 2, 1), (False, 6, 1), (True, 1, 2), (True, 2, 50)]
)
@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize("threshold", [0.1, 0.97, 2.0])
@pytest.mark.parametrize("is_quantized", [False, True])
def test_detection_post_process(rng, regular, per_box, per_class, background, threshold, is_quantized):
    count, classes, most = 40, 4, 12
    boxes = variable((1, count, 4), quantized(np.uint8, 0.02, 128) if is_quantized else np.float32)
    scores = variable((1, count, classes + background), quantized(np.uint8, 1 / 256) if is_quantized else np.float32)
    anchors = constant(rng.uniform(0.3, 0.7, (count, 4)))
    if is_quantized:
        anchors = Tensor.constant(np.uint8(anchors.value * 256), scores.info.quantization)
    # Distinct scores, since LiteRT leaves the order of equal classes to its sorting routine.
    ranks = rng.permutation(256)[: scores.info.size].reshape(scores.shape)
    arrays = random_array(rng, boxes.info), np.uint8(ranks) if is_quantized else np.float32(ranks / 256)
    options = {
        "max_detections": most,
        "max_classes_per_detection": per_box,
        "detections_per_class": per_class,
        "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.4,
        "num_classes": classes,
        "use_regular_nms": regular,
    }
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    layer = DetectionPostProcess(*options.values(), tuple(scales.values()))

    actual = run_layer(layer, (arrays[0], boxes.info.encoding), (arrays[1], scores.info.encoding), anchors)

    outputs, encoded = [variable(array.shape) for array in actual], bytes(flexbuffers.Dumps(options | scales))
    expected = run_litert("TFLite_Detection_PostProcess", [boxes, scores, anchors], arrays, outputs, encoded)
    assert_same(actual[3], expected[3])
    # LiteRT does not clear the places that it leaves unused.
    used = actual[2] > 0
    assert used.sum() == expected[3].item() * (1 if regular else min(per_box, classes))
    for ours, theirs in zip(actual[:3], expected, strict=False):
        assert_same(ours[used], theirs[used])
        assert not ours[~used].any()


@pytest.mark.parametrize("capacity", [3, 40])
def test_non_max_suppression_of_several_images_and_classes(rng, capacity):
    """On a grid, so that scores tie, overlaps meet the threshold, and some boxes have no area."""
    boxes, scores = np.float32(rng.integers(0, 5, (2, 30, 4))), np.float32(rng.integers(0, 9, (2, 3, 30)))
    thresholds = np.float32(0.5), np.float32(2)
    expected = run_onnx("NonMaxSuppression", boxes, scores, np.array([capacity]), *map(np.atleast_1d, thresholds))
    indices, kept, counts = run_layer(NonMaxSuppression(capacity), boxes, scores, *map(constant, (*thresholds, 0)))
    used = np.arange(capacity) < counts[..., None]
    assert np.c_[np.argwhere(used)[:, :2], indices[used]].tolist() == expected.tolist()
    assert_same(kept, np.where(used, np.take_along_axis(scores, indices, 2), 0))
