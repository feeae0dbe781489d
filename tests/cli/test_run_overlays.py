"""Boxes and masks, in words and drawn on the picture."""

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import armnn
from armnn.core.graph import Node
from armnn.core.layers import BinaryOperation, DetectionPostProcess, Reshape
from support.commands import armnn_run, echo, file_of, onnx_file
from support.graphs import build, constant, variable

GREY = (90, 90, 90)


def photo(pixels=None):
    (Image.new("RGB", (200, 100), GREY) if pixels is None else Image.fromarray(pixels)).save("photo.png")
    return "photo.png"


def detector():
    """On a grey photo it scores 0.9 for class 1 in the right half, and 0.3 for class 0 in the top left quarter."""
    picture = variable([1, 1, 2, 3])
    weights = constant([[[0, 0, 0.01], [0, 1 / 300, 0]]])
    scores = build.binary(BinaryOperation.MUL, build.add(Reshape((1, 2, 3)), picture), weights)
    anchors = constant([[0.5, 0.75, 1, 0.5], [0.25, 0.25, 0.5, 0.5]])
    layer = DetectionPostProcess(3, 1, 1, 0.01, 0.5, 2, False, (1.0,) * 4)
    outputs = Node(layer, [constant(np.zeros((1, 2, 4))), scores, anchors]).outputs
    armnn.save(armnn.Graph({"x": picture}, dict(zip("abcd", outputs, strict=True))), "model.armnn")
    return "model.armnn", photo(), "--std", 1


@pytest.mark.parametrize("labels", ["cat\ndog", "???\ncat\ndog", "1 dog\n0 cat"])
def test_detections(labels):
    arguments = *detector(), "--labels", file_of(labels)
    (found,) = armnn_run.json(*arguments)["outputs"][1]["detections"]
    assert found == {
        "class": 1,
        "label": "dog",
        "score": pytest.approx(0.9),
        "left": 0.5,
        "top": 0,
        "right": 1,
        "bottom": 1,
    }
    assert [line.split()[:1] for line in armnn_run(*arguments, "--min-score", 0).stdout.splitlines()[:3]] == [
        ["dog"],
        ["cat"],
        [],
    ]


def test_a_detector_with_nothing_to_show_or_the_wrong_labels():
    assert armnn_run(*detector(), "--min-score", 0.95).stdout.startswith("nothing scores 0.95 or more")
    assert "3 labels, but the model has 2" in armnn_run.refusal(*detector(), "--labels", file_of("ant\ncat\ndog"))


def test_boxes_are_drawn_on_the_photo_at_its_own_size():
    armnn_run(*detector(), "--draw", "out.png")
    changed = (np.asarray(Image.open("out.png")) != GREY).any(axis=2)
    assert changed.shape == (100, 200) and not changed[:, :99].any()
    assert changed[60, [100, 199]].all() and changed[99, 150] and not changed[60, 150]


@pytest.mark.parametrize("kind", ["channels last", "channels first", "class numbers", "one plane"])
def test_a_mask_tints_all_but_the_background(kind):
    models = {
        "channels last": lambda: echo([1, 8, 8, 3]),
        "channels first": lambda: echo([1, 3, 8, 8]),
        "class numbers": lambda: onnx_file(
            [make_node("ArgMax", ["x"], ["y"], axis=3, keepdims=0)], {"x": [1, 8, 8, 3]}
        ),
        "one plane": lambda: onnx_file(
            [make_node("Gather", ["x", "green"], ["y"], axis=3)],
            {"x": [1, 8, 8, 3]},
            constants={"green": np.int64([1])},
        ),
    }
    pixels = np.repeat(np.uint8([[[200, 0, 0]] * 150 + [[0, 200, 0]] * 50]), 100, axis=0)
    result = armnn_run.json(
        models[kind](),
        photo(pixels),
        "--pixels",
        "0..1",
        "--draw",
        "out.png",
        "--labels",
        file_of("soil\ngrass" + "\nsky" * (kind != "one plane")),
    )
    assert [(part["label"], part["share"]) for part in result["outputs"][0]["mask"]] == [
        ("soil", 0.75),
        ("grass", 0.25),
    ]
    changed = (np.asarray(Image.open("out.png")) != pixels).any(axis=2)
    assert changed[:, 150:].all() and not changed[30:, :150].any()


def giving(*shapes, size=(1, 3, 320, 320), value=-1.0):
    """A model with outputs of these shapes."""
    outputs = {f"y{index}": constant(np.full(shape, value)) for index, shape in enumerate(shapes)}
    armnn.save(armnn.Graph({"x": variable(size, np.uint8)}, outputs), "model.armnn")
    return "model.armnn", photo()


@pytest.mark.parametrize(
    "shapes",
    [
        [(1, 1600, 80), (1, 400, 80), (1, 100, 80), (1, 100, 32)],
        [(1, 100, 80)],
        [(1, 255, 40, 40), (1, 255, 20, 20)],
        [(1, 1280, 10, 10)],
        [(1, 3, 320, 320)],
        [(1, 1, 640, 640)],
    ],
    ids=["NanoDet", "a table", "a pyramid", "a backbone", "a picture", "an enlargement"],
)
def test_what_is_no_mask_is_not_shown_or_drawn_as_one(shapes):
    assert not any(output["mask"] for output in armnn_run.json(*giving(*shapes))["outputs"])
    assert "--draw needs" in armnn_run.refusal(*giving(*shapes), "--draw", "out.png")


def test_depths_are_no_mask_unless_the_user_says_so():
    depths = giving((1, 320, 320), value=7.0)
    assert "--decode" in armnn_run.refusal(*depths, "--draw", "out.png")
    assert armnn_run.json(*depths, "--decode", "mask")["outputs"][0]["mask"][0]["class"] == 1


def test_draw_needs_a_picture_and_something_to_draw():
    assert "none was given" in armnn_run.refusal(echo([1, 8, 8, 3]), "--draw", "out.png")
    assert "--draw needs" in armnn_run.refusal(echo([1, 10]), "--draw", "out.png")


@pytest.mark.parametrize(("resize", "share", "columns"), [("letterbox", 0.4, (120, 200)), ("crop", 0.3, (120, 150))])
def test_a_mask_is_mapped_back_to_the_picture(resize, share, columns):
    pixels = np.repeat(np.uint8([[[200, 0, 0]] * 120 + [[0, 200, 0]] * 80]), 100, axis=0)
    options = "--resize", resize, "--pixels", "0..1", "--decode", "mask", "--draw", "out.png"
    shares = armnn_run.json(echo([1, 20, 20, 3]), photo(pixels), *options)["outputs"][0]["mask"]
    assert (shares[1]["class"], shares[1]["share"]) == (1, pytest.approx(share))
    changed = (np.asarray(Image.open("out.png")) != pixels).any(axis=2)
    assert np.flatnonzero(changed[30:].all(axis=0)).tolist() == list(range(*columns))


def test_every_page_is_drawn():
    model, first, *options = detector()
    Image.open(first).save("pages.tiff", save_all=True, append_images=[Image.new("RGB", (200, 100))])
    armnn_run(model, "pages.tiff", *options, "--draw", "out.png")
    assert Image.open("out.png").n_frames == 2
