"""Pictures reach the model in its size, layout and scale."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from support.commands import armnn_run, echo, encoded_echo, file_of, outputs_of
from support.graphs import quantized
from support.tflite_models import applying, with_metadata

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
TORCHVISION = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
GREY = np.asarray(Image.fromarray(PIXELS).convert("L"))


def picture(pixels=PIXELS, path="picture.png", **options):
    Image.fromarray(pixels).save(path, **options)
    return path


@pytest.mark.parametrize(
    ("shape", "encoding", "expected"),
    [
        ((1, 4, 6, 3), np.float32, PIXELS / 127.5 - 1),
        ((1, 3, 4, 6), np.float32, TORCHVISION.transpose(2, 0, 1)),
        ((1, 1, 4, 6), np.float32, GREY / 255),
        ((1, 4, 6), np.float32, GREY / 255),
        ((2, 4, 6, 3), np.uint8, PIXELS),
        ((4, 6, 3), np.int32, PIXELS),
        ((1, 4, 6, 3), quantized(np.uint8, 1 / 128, 128), PIXELS),
        ((1, 4, 6, 3), quantized(np.int8, 1, -128), PIXELS.astype(int) - 128),
        ((1, 4, 6, 3), quantized(np.int16, 1 / 255), PIXELS.astype(int) * 2 - 255),
    ],
)
def test_default_preprocessing(shape, encoding, expected):
    fed = outputs_of(encoded_echo(shape, encoding), picture())["y"]
    np.testing.assert_allclose(fed, np.broadcast_to(expected, shape), atol=1e-5)


def test_mean_and_std_give_real_values_which_are_then_quantized():
    scaled = (PIXELS - np.array([10, 20, 30])) / 2
    options = picture(), "--mean", "10,20,30", "--std", "2"
    np.testing.assert_array_equal(outputs_of(echo([4, 6, 3]), *options)["y"], scaled)
    fed = outputs_of(encoded_echo([4, 6, 3], quantized(np.int8, 0.5, -100)), *options)["y"]
    np.testing.assert_array_equal(fed, np.clip(scaled * 2 - 100, -128, 127))


def test_bgr_reverses_the_channels_and_their_default_scaling():
    np.testing.assert_allclose(
        outputs_of(echo([3, 4, 6]), picture(), "--bgr")["y"], TORCHVISION.T.swapaxes(1, 2)[::-1], atol=1e-5
    )
    fed = outputs_of(echo([4, 6, 3]), picture(), "--bgr", "--mean", "1,2,3")["y"]
    np.testing.assert_array_equal(fed, PIXELS[..., ::-1] - np.array([1, 2, 3]))


def test_a_models_metadata_gives_scaling_and_labels_unless_the_user_does():
    content = with_metadata(applying("NEG", (1, 1, 1, 3)), "red\ngreen\nblue", mean=[0, 100, 0], std=2)
    arguments = file_of(content, "model.tflite"), picture(np.uint8([[[10, 20, 30]]]))
    assert outputs_of(*arguments)["y"].ravel().tolist() == [-5, 40, -15]
    text = armnn_run(*arguments).stdout
    assert text.startswith("green ") and "(pixels - [0, 100, 0]) / 2 (from the model's metadata)" in text
    assert armnn_run(*arguments, "--std", 1, "--labels", file_of("rot\ngr\u00fcn\nblau")).stdout.startswith("rot ")


def test_metadata_that_does_not_fit_is_not_used():
    content = with_metadata(applying("NEG", (1, 1, 1, 3)), "left\nright", mean=[1, 2], std=2)
    text = armnn_run(file_of(content, "model.tflite"), picture()).stdout
    assert text.startswith("class ") and "a guess" in text


def test_a_palette_picture():
    image = Image.fromarray(PIXELS).quantize(24)
    image.save("palette.gif")
    np.testing.assert_array_equal(outputs_of(echo([4, 6, 3], np.uint8), "palette.gif")["y"], image.convert("RGB"))


def test_it_resizes_and_says_what_it_did():
    halves = np.repeat(np.uint8([[[255, 0, 0]] * 20 + [[0, 0, 255]] * 20]), 10, axis=0)
    model = echo([1, 3, 2, 8], np.uint8)
    fed = outputs_of(model, picture(halves))["y"]
    assert fed[0, :, 0, 0].tolist() == [255, 0, 0] and fed[0, :, 1, 7].tolist() == [0, 0, 255]
    assert "picture.png, resized from 40x10, RGB, NCHW, pixels as they are" in armnn_run(model, "picture.png").stdout


def test_open_sizes_are_the_pictures_unless_given():
    model = echo(["batch", 3, "height", "width"])
    assert outputs_of(model, picture())["y"].shape == (1, 3, 4, 6)
    assert outputs_of(model, picture(), "--shape", "1,3,8,8")["y"].shape == (1, 3, 8, 8)


def test_a_picture_is_fed_as_a_viewer_shows_it():
    model, exif = echo([4, 6, 3], np.uint8), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    np.testing.assert_array_equal(outputs_of(model, picture(np.rot90(PIXELS), exif=exif))["y"], PIXELS)
    for path in ("deep.png", "deep.pgm"):
        np.testing.assert_array_equal(outputs_of(model, picture(GREY * np.uint16(257), path))["y"][..., 0], GREY)
    assert (outputs_of(model, picture(np.zeros((4, 6, 4), np.uint8)))["y"] == 255).all()


def test_bad_pictures_and_options_are_refused():
    assert "is a picture, but input 'x' is [1, 10]" in armnn_run.refusal(echo([1, 10]), picture())
    model = echo([1, 1, 4, 6])
    assert "is grey" in armnn_run.refusal(model, picture(), "--mean", "1,2,3")
    assert "by 255" in armnn_run.refusal(model, picture(), "--std", "0.229,0.224,0.225", status=2)
    assert "--mean" in armnn_run.refusal(model, picture(), "--mean", "nan", status=2)
    Path("cut.png").write_bytes(Path("picture.png").read_bytes()[:80])
    assert "cut.png: cannot be read as a picture" in armnn_run.refusal(model, "cut.png")
    assert "x.dat: this kind of file is not known" in armnn_run.refusal(model, file_of(b"\0\1", "x.dat"))


def test_real_classifiers_name_the_cheeseburger_with_no_more_than_labels(models):
    entries = json.loads((models / "manifest.json").read_text())
    files = [e["file"] for e in entries if "cheeseburger" in e.get("notes", "") and (models / e["file"]).exists()]
    assert files
    for file in files:
        labels = models / "inputs/imagenet_labels_1001.txt"
        result = armnn_run(models / file, models / "inputs/cheeseburger.jpg", "--labels", labels)
        assert result.stdout.startswith("cheeseburger "), file
