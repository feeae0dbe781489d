"""An application gets from `armnn.data` what armnn-run shows."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import armnn
from armnn import data
from support.commands import armnn_run, array_file, echo, file_of, onnx_file, outputs_of

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_path_an_image_and_a_frame_give_the_commands_input(rng):
    pixels = rng.integers(0, 256, (9, 14, 3), np.uint8)
    Image.fromarray(pixels).save("photo.png")
    expected = outputs_of(echo([1, 3, 4, 4]), "photo.png", "--pixels", "imagenet", "--resize", "crop")["y"]
    preparer = data.Preparer(armnn.load("model.onnx"), data.Settings(pixels="imagenet", resize="crop"))
    for source in (
        "photo.png",
        Image.fromarray(pixels),
        data.picture(pixels),
        data.picture(pixels[..., ::-1], bgr=True),
    ):
        np.testing.assert_array_equal(preparer.prepare(source)["x"], expected, strict=True)


def test_the_explainer_gives_the_commands_classes():
    model, picture, labels = (EXAMPLES / name for name in ("shapes.onnx", "triangle.png", "shapes.txt"))
    graph = data.annotate(armnn.load(model), data.Settings(labels=labels.read_text().split()))
    inputs = data.Preparer(graph).prepare(picture)
    result = data.Explainer(graph).explain(inputs, armnn.compile(graph, ["CpuRef"]).run(inputs))
    (top,) = armnn_run.json(model, picture, "--labels", labels)["outputs"][0]["top"]
    assert [score.label for score in result.classes] == [s["label"] for s in top]
    assert [score.value for score in result.classes] == pytest.approx([s["score"] for s in top], 1e-4)
    assert (result.boxes, result.keypoints, result.mask) == ([], [], None)


def test_a_mask_has_the_pictures_size():
    graph, settings = armnn.load(echo([1, 4, 4, 3])), data.Settings(pixels="0..1", resize="crop", decode="mask")
    inputs = data.Preparer(graph, settings).prepare(Image.new("RGB", (8, 4), "blue"))
    result = data.Explainer(graph, settings).explain(inputs, {"y": inputs["x"]})
    assert result.mask.tolist() == [[-1, -1, 2, 2, 2, 2, -1, -1]] * 4 and result.draw().size == (8, 4)


def test_a_sound_in_pieces():
    preparer = data.Preparer(armnn.load(echo([1, 2])), data.Settings(window=2))
    pieces = list(preparer.pieces(data.sound(np.int16([0, 2**14, -(2**15)]), 2)))
    assert [inputs["x"].tolist() for inputs in pieces] == [[[0, 0.5]], [[-1, 0]]]
    assert [inputs.place for inputs in pieces] == [{"start": 0, "end": 1}, {"start": 1, "end": 1.5}]


def test_a_folder_is_lazy_repeatable_and_gives_each_row_of_a_batch():
    Path("samples").mkdir()
    array_file(np.float32([1, 2]), "samples/a.npy"), file_of("3,4\n5,6", "samples/b.csv")
    model = onnx_file([make_node("Sub", ["x", "b"], ["y"])], {"x": ["n", 2], "b": [1]})
    folder = data.Preparer(armnn.load(model)).folder("samples", b=7)
    for _ in range(2):
        assert [(i["x"].tolist(), i["b"].item()) for i in folder] == [([[1, 2]], 7), ([[3, 4]], 7), ([[5, 6]], 7)]
    samples = iter(folder)
    next(samples), file_of("1 2 3", "samples/b.csv")
    with pytest.raises(armnn.Error, match=r"b\.csv holds 3 values"):
        next(samples)


def test_the_graph_is_not_kept():
    graph = armnn.load(echo([1, 2]))
    kept, alive = (data.Preparer(graph), data.Explainer(graph)), weakref.ref(graph)
    del graph
    gc.collect()
    assert alive() is None and kept[0].prepare(1)["x"].tolist() == [[1, 1]]


@pytest.mark.parametrize(
    "slip",
    [
        lambda preparer: data.Settings(pixels="0-1"),
        lambda preparer: data.Settings(window=0),
        lambda preparer: data.picture(np.zeros((4, 4, 3))),
        lambda preparer: data.sound(np.zeros((2, 100)), 16000),
        lambda preparer: preparer.prepare(),
        lambda preparer: preparer.prepare(None),
        lambda preparer: preparer.prepare(np.zeros(3)),
        lambda preparer: preparer.folder("nowhere"),
    ],
)
def test_slips_are_errors(slip):
    with pytest.raises(armnn.Error):
        slip(data.Preparer(armnn.load(echo([1, 2]))))
