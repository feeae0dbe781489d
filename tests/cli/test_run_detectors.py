"""Each layout of boxes and keypoints gives the same objects, in the picture's own coordinates."""

import json
import zipfile

import numpy as np
import onnx
import pytest
from onnx.helper import make_node, set_model_props
from PIL import Image

import armnn
from support.commands import armnn_convert, armnn_run, file_of, onnx_file
from support.graphs import constant, variable
from support.tflite_models import applying, model_of, packed

SIDE, CELLS = 64, 8 * 8 + 4 * 4 + 2 * 2
# The photo is 200x100, so in a letterbox it lies between rows 16 and 48.
CENTRES_AND_SIZES = np.array([[44, 28, 24, 16], [45, 28, 24, 16], [12, 36, 8, 8]])
CORNERS = np.array([[32, 20, 56, 36], [33, 20, 57, 36], [8, 32, 16, 40]])
SCORES = np.array([[0, 0.9, 0.1], [0, 0.8, 0], [0.6, 0, 0]])
EXPECTED = [[1, 0.9, 0.5, 0.125, 0.875, 0.625], [0, 0.6, 0.125, 0.5, 0.25, 0.75]]


def photo():
    Image.new("RGB", (200, 100), "grey").save("photo.png")
    return "photo.png"


def giving(channels_last=False, **outputs):
    tensors = {name: constant(value) if isinstance(value, np.ndarray) else value for name, value in outputs.items()}
    x = variable((1, SIDE, SIDE, 3) if channels_last else (1, 3, SIDE, SIDE), np.uint8)
    armnn.save(armnn.Graph({"x": x}, tensors), "model.armnn")
    return "model.armnn", photo()


def padded(*columns, rows=CELLS):
    table = np.hstack(columns)
    return np.pad(table, ((0, rows - len(table)), (0, 0)))[None]


def found(*arguments):
    boxes = next((o["detections"] for o in armnn_run.json(*arguments)["outputs"] if o["detections"] is not None), None)
    return boxes and [[box[key] for key in ("class", "score", "left", "top", "right", "bottom")] for box in boxes]


def yolox():
    table = np.zeros((1, CELLS, 8))
    # Rows of the grids of strides 8, 16 and 32, with the column and row of their cells.
    places = {3 * 8 + 5: (5, 3, 8), 64 + 1 * 4 + 2: (2, 1, 16), 80 + 1 * 2 + 0: (0, 1, 32)}
    for (row, (*cell, stride)), box, scores in zip(places.items(), CENTRES_AND_SIZES, SCORES, strict=True):
        table[0, row] = [*(box[:2] / stride - cell), *np.log(box[2:] / stride), 0.95, *(scores / 0.95)]
    return table


OBJECTNESS = np.full((3, 1), 0.95)
V8 = padded(CENTRES_AND_SIZES, SCORES).mT
SUPPRESSED = padded(CORNERS[::2], [[0.9, 1], [0.6, 0]], rows=300)
RECOGNISED = {
    "yolov5": {"y": padded(CENTRES_AND_SIZES, OBJECTNESS, SCORES / 0.95, rows=3 * CELLS)},
    "yolov8": {"y": V8},
    "yolov8 in shares": {"y": padded(CENTRES_AND_SIZES / SIDE, SCORES).mT},
    "yolov8 with masks": {
        "y": padded(CENTRES_AND_SIZES, SCORES, np.full((3, 32), 3)).mT,
        "p": np.ones((1, 32, 16, 16)),
    },
    "yolox": {"y": yolox()},
    "yolo-nms": {"y": SUPPRESSED},
}


@pytest.mark.parametrize("layout", RECOGNISED)
def test_a_yolo_is_recognised_letterboxed_and_decoded(layout):
    np.testing.assert_allclose(found(*giving(**RECOGNISED[layout])), EXPECTED, atol=1e-6)


@pytest.mark.parametrize(
    ("layout", "outputs"),
    [
        ("yolov8", {"y": V8.mT}),
        ("yolov5", {"y": padded(CENTRES_AND_SIZES, OBJECTNESS, SCORES / 0.95)}),
        ("yolox", {"y": padded(CENTRES_AND_SIZES, OBJECTNESS, SCORES / 0.95)}),
        ("yolo-nms", {"y": SUPPRESSED}),
        ("xyxy", {"a": CORNERS[None] / SIDE, "b": SCORES[None]}),
        ("yxyx", {"boxes": CORNERS[None, ::2, [1, 0, 3, 2]], "scores": np.array([[0.9, 0.6]]), "ids": np.eye(2)[:1]}),
    ],
)
def test_an_ambiguous_layout_is_decoded_only_once_it_is_named(layout, outputs):
    model, picture = giving(channels_last=True, **outputs)
    assert found(model, picture) is None
    assert "--decode" in armnn_run.refusal(model, picture, "--draw", "out.png")
    armnn_convert(model, "named.armnn", "--decode", layout, "--resize", "letterbox")
    np.testing.assert_allclose(found("named.armnn", picture), EXPECTED, atol=1e-6)


def test_a_layout_that_is_named_wrongly_is_refused():
    assert "do not have the layout keypoints" in armnn_run.refusal(*giving(y=V8), "--decode", "keypoints")
    assert "do not fit the layout yolov8" in armnn_run.refusal(*giving(y=V8 * 9), "--decode", "yolov8")


def test_plain_boxes_have_a_background_where_a_softmax_scores_them():
    nodes = [
        make_node("ReduceMin", ["x"], ["darkest"], keepdims=0),
        make_node("Add", ["darkest", "logits"], ["sums"]),
        make_node("Softmax", ["sums"], ["scores"]),
        make_node("Identity", ["corners"], ["boxes"]),
    ]
    logits = np.log(np.float32([[[0.1, 0.9], [0.2, 0.8], [0.99, 0.01]]]))
    constants = {"logits": logits, "corners": np.float32(CORNERS[None] / SIDE)}
    model = onnx_file(nodes, {"x": [1, 3, SIDE, SIDE]}, ["scores", "boxes"], constants)
    arguments = model, photo(), "--pixels", "-1..1"
    np.testing.assert_allclose(found(*arguments), [[1, 0.9, *CORNERS[0] / SIDE]], atol=1e-6)
    assert armnn_run(*arguments, "--labels", file_of("face")).stdout.startswith("face ")


def test_offsets_from_anchors_are_not_taken_for_boxes(rng):
    assert found(*giving(boxes=rng.normal(size=(1, 50, 4)), scores=rng.random((1, 50, 3)))) is None


def test_overlap_and_the_way_of_resizing():
    assert len(found(*giving(y=V8), "--overlap", 0.95)) == 3
    np.testing.assert_allclose(found(*giving(y=V8), "--resize", "stretch")[0][2:], CORNERS[0] / SIDE)
    np.testing.assert_allclose(found(*giving(y=V8), "--resize", "crop")[0][2:], [0.5, 20 / 64, 0.6875, 36 / 64])


def exported(table, **notes):
    model = onnx_file(
        [make_node("Identity", ["c"], ["y"])], {"x": [1, 3, SIDE, SIDE]}, constants={"c": np.float32(table)}
    )
    proto = onnx.load(model)
    notes = {"stride": 32, "task": "detect", "names": {0: "cat", 1: "dog", 2: "eel"}} | notes
    set_model_props(proto, {key: str(value) for key, value in notes.items()})
    onnx.save(proto, model)
    return model, photo()


def test_ultralytics_says_the_scaling_the_names_and_the_task():
    text = armnn_run(*exported(V8)).stdout
    assert text.startswith("dog ") and "letterboxed from 200x100, RGB, NCHW, pixels / 255" in text
    assert found(*exported(V8, task="obb")) is None
    joints = np.tile([[16, 40, 0.9], [0, 0, 0.1]], (3, 1)).reshape(3, 6)
    pose = exported(padded(CENTRES_AND_SIZES, SCORES, joints).mT, task="pose", kpt_shape=[2, 3])
    (joint,) = armnn_run.json(*pose, "--draw", "out.png")["outputs"][0]["detections"][0]["keypoints"]
    assert (joint["class"], joint["x"], joint["y"]) == (0, 0.25, 0.75)


@pytest.mark.parametrize(("member", "written"), [("metadata.json", json.dumps), ("temp_meta.txt", str)])
def test_ultralytics_notes_in_a_tflite_file(member, written):
    model = file_of(packed(model_of(applying("NEG", (1, 5, 6)))), "model.tflite")
    with zipfile.ZipFile(model, "a") as archive:
        notes = {"stride": 32, "task": "detect", "names": {0: "cat", 1: "dog"}, "args": {"nms": True}}
        archive.writestr(member, written(notes))
    metadata = armnn.load(model).metadata
    assert (metadata.labels, metadata.layouts) == ({"y": ("cat", "dog")}, {"y": "yolo-nms"})
    assert metadata.normalization == {"x": ((0,), (255,))}


def test_keypoints_are_named_mapped_back_and_joined():
    joints = np.zeros((1, 1, 17, 3))
    joints[0, 0, 5:7] = [[0.5, 0.75, 0.9], [0.5, 0.25, 0.4]]
    result = armnn_run.json(*giving(channels_last=True, y=joints), "--draw", "out.png")
    places = [(point["label"], point["x"], point["y"]) for point in result["outputs"][0]["keypoints"]]
    assert places == [("left shoulder", 0.75, 0.5), ("right shoulder", 0.25, 0.5)]
    changed = (np.asarray(Image.open("out.png")) != 128).any(axis=2)
    assert changed[49, 50:150].all() and not changed[:40].any() and not changed[:, :40].any()


def test_yolox_frames_two_dogs(models):
    files = models / "yolox_nano_416.onnx", models / "photos/two_dogs.jpg", "-c", "CpuAcc"
    assert "takes --pixels 0..255 --bgr" in armnn_run.refusal(*files)
    result = armnn_run.json(*files, "--pixels", "0..255", "--bgr", "--labels", models / "inputs/coco_labels_80.txt")
    assert [box["label"] for box in result["outputs"][0]["detections"]] == ["dog", "dog"]


def test_a_models_own_layout_does_not_stop_a_cut():
    armnn_convert(giving(a=CORNERS[None] / SIDE, b=SCORES[None])[0], "named.armnn", "--decode", "xyxy")
    assert found("named.armnn", photo(), "--outputs", "b") is None
