"""Pictures reach the model in its size, layout and scale."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node, set_model_props
from PIL import ExifTags, Image

from support.commands import armnn_convert, armnn_run, echo, encoded_echo, file_of, onnx_file, outputs_of
from support.graphs import quantized
from support.tflite_models import applying, with_metadata

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
TORCHVISION = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
GREY = np.asarray(Image.fromarray(PIXELS).convert("L"))


def picture(pixels=PIXELS, path="picture.png", **options):
    Image.fromarray(pixels).save(path, **options)
    return path


@pytest.mark.parametrize(
    ("shape", "pixels", "expected"),
    [
        ((1, 4, 6, 3), "-1..1", PIXELS / 127.5 - 1),
        ((1, 3, 4, 6), "ImageNet", TORCHVISION.transpose(2, 0, 1)),
        ((1, 1, 4, 6), "0..1", GREY / 255),
        ((1, 4, 6), "0..255", GREY),
    ],
)
def test_a_float_input_takes_the_scaling_that_is_named_and_no_guess(shape, pixels, expected):
    assert "add --pixels 0..255, 0..1, -1..1 or imagenet" in armnn_run.refusal(echo(shape), picture())
    fed = outputs_of(echo(shape), picture(), "--pixels", pixels)["y"]
    np.testing.assert_allclose(fed, np.broadcast_to(expected, shape), atol=1e-5)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        (np.uint8, PIXELS),
        (np.int32, PIXELS),
        (quantized(np.uint8, 1 / 128, 128), PIXELS),
        (quantized(np.uint8, 0.1, 30), PIXELS),
        (quantized(np.int8, 1, -128), PIXELS.astype(int) - 128),
        (quantized(np.uint8, 0.018658, 114), np.rint(TORCHVISION / 0.018658 + 114)),
        (quantized(np.uint8, 0.95 / 255), np.rint(PIXELS / 0.95).clip(0, 255)),
        (quantized(np.int16, 255 / 32767), np.rint(PIXELS * (32767 / 255))),
    ],
)
def test_an_integer_input_says_its_scaling_by_its_range(encoding, expected):
    fed = outputs_of(encoded_echo((2, 4, 6, 3), encoding), picture())["y"]
    np.testing.assert_array_equal(fed, [expected] * 2)


def requantizing(scale, zero_point, dtype=np.float32):
    """A model in ONNX's QDQ form. Its output is the real values that it reads."""
    nodes = [make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"])] * (dtype == np.float32)
    nodes += [make_node("DequantizeLinear", ["q" if nodes else "x", "scale", "zero"], ["real"])]
    nodes += [make_node("QuantizeLinear", ["real", "wide", "middle"], ["y"])]
    constants = {"scale": np.float32(scale), "zero": zero_point, "wide": np.float32(3), "middle": zero_point}
    return onnx_file(nodes, {"x": [4, 6, 3]}, constants=constants, dtype=dtype), "--outputs", "real,y"


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize(
    ("scale", "zero_point", "expected"),
    [(1, 0, PIXELS), (1 / 255, 0, PIXELS / 255), (2 / 255, 127, PIXELS / 127.5 - 1), (0.018658, 114, TORCHVISION)],
)
def test_the_first_quantization_says_the_scaling(scale, zero_point, expected, dtype):
    fed = outputs_of(*requantizing(scale, np.uint8(zero_point), dtype), picture())["real"]
    np.testing.assert_allclose(fed, expected, atol=scale * 0.51)


def test_a_range_that_says_nothing_or_two_things_is_not_guessed_from():
    # Symmetric quantization gives 0..1 and -1..1 the same range.
    assert "--pixels" in armnn_run.refusal(*requantizing(1 / 127, np.int8(0)), picture())
    assert "--pixels" in armnn_run.refusal(encoded_echo([4, 6, 3], quantized(np.int16, 1 / 32767)), picture())
    assert "--pixels" in armnn_run.refusal(*requantizing(0.05, np.uint8(3)), picture())


@pytest.mark.parametrize(("encoding", "pixels"), [(np.uint8, "0..1"), (quantized(np.uint8, 1 / 128, 128), "0..255")])
def test_a_scaling_that_quantizing_would_ruin_is_refused(encoding, pixels):
    assert "would be lost" in armnn_run.refusal(encoded_echo([4, 6, 3], encoding), picture(), "--pixels", pixels)


@pytest.mark.parametrize(("weight", "advice"), [(0.005, "try --pixels 0..255"), (0.5, "suit scaled pixels")])
def test_the_refusal_says_what_the_first_layer_suits(weight, advice):
    nodes = [make_node("Conv", ["x", "w"], ["sums"]), make_node("Relu", ["sums"], ["y"])]
    model = onnx_file(nodes, {"x": [1, 3, 16, 16]}, constants={"w": np.full((2, 3, 3, 3), weight, np.float32)})
    assert advice in armnn_run.refusal(model, picture())


def test_onnx_metadata_for_images():
    model = onnx.load(echo([1, 3, 4, 6]))
    set_model_props(model, {"Image.BitmapPixelFormat": "BGR8", "image.nominalpixelrange": "Normalized_1_1"})
    onnx.save(model, "undenoted.onnx")
    model.graph.input[0].type.denotation = "IMAGE"
    onnx.save(model, "model.onnx")
    expected = (PIXELS / 127.5 - 1).transpose(2, 0, 1)
    np.testing.assert_allclose(outputs_of("model.onnx", picture())["y"][0], expected[::-1], atol=1e-6)
    np.testing.assert_allclose(outputs_of("model.onnx", picture(), "--rgb")["y"][0], expected, atol=1e-6)
    assert "--pixels" in armnn_run.refusal("undenoted.onnx", picture())


def test_what_convert_is_told_is_said_once():
    nodes = [make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
    model, labels = onnx_file(nodes, {"x": [1, 3, 4, 4]}), file_of("2 green\n1 blue\n3 red")
    options = "--pixels", "imagenet", "--bgr", "--invert", "--resize", "letterbox", "--labels", labels
    armnn_convert(model, "first.armnn", *options, "--decode", "classes")
    armnn_convert("first.armnn", "second.armnn")
    said, stored = armnn_run.json(model, picture(), *options), armnn_run.json("second.armnn", picture())
    assert stored["outputs"] == said["outputs"] and len({top["label"] for top in said["outputs"][0]["top"][0]}) == 3
    assert armnn_run.json("second.armnn", picture(), "--no-invert")["outputs"] != said["outputs"]
    assert "2 labels" in armnn_convert.refusal(model, "out.armnn", "--labels", file_of("a\nb"))
    assert "1 or 3 channels" in armnn_convert.refusal(echo([1, 4]), "out.armnn", "--pixels", "0..1")


def test_mean_and_std_give_real_values_which_are_then_quantized():
    scaled = (PIXELS - np.array([10, 20, 30])) / 2
    options = picture(), "--mean", "10,20,30", "--std", "2"
    np.testing.assert_array_equal(outputs_of(echo([4, 6, 3]), *options)["y"], scaled)
    fed = outputs_of(encoded_echo([4, 6, 3], quantized(np.int8, 0.5, -100)), *options)["y"]
    np.testing.assert_array_equal(fed, np.clip(scaled * 2 - 100, -128, 127))


def test_bgr_reverses_the_channels_and_their_scaling():
    np.testing.assert_allclose(
        outputs_of(echo([3, 4, 6]), picture(), "--bgr", "--pixels", "imagenet")["y"],
        TORCHVISION.T.swapaxes(1, 2)[::-1],
        atol=1e-5,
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
    assert "--pixels" in armnn_run.refusal(file_of(content, "model.tflite"), picture())
    assert "left" not in armnn_run("model.tflite", picture(), "--pixels", "0..1").stdout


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
    model = echo(["batch", 3, "height", "width"], np.uint8)
    assert outputs_of(model, picture())["y"].shape == (1, 3, 4, 6)
    assert outputs_of(model, picture(), "--shape", "1,3,8,8")["y"].shape == (1, 3, 8, 8)


def test_a_picture_is_fed_as_a_viewer_shows_it():
    model, exif = echo([4, 6, 3], np.uint8), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    np.testing.assert_array_equal(outputs_of(model, picture(np.rot90(PIXELS), exif=exif))["y"], PIXELS)
    for path in ("deep.png", "deep.pgm"):
        np.testing.assert_array_equal(outputs_of(model, picture(GREY * np.uint16(257), path))["y"][..., 0], GREY)
    assert (outputs_of(model, picture(np.zeros((4, 6, 4), np.uint8)))["y"] == 255).all()


def deep_colour_png(pixels):
    """Pillow cannot write one."""

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    return file_of(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b""), "deep.png"
    )


def test_16_bit_pictures_keep_their_bits(rng):
    deep = rng.integers(0, 2**16, (4, 6, 3), np.uint16)
    for path in ("deep.png", "deep.tiff", "deep.pgm"):
        fed = outputs_of(echo([1, 4, 6]), picture(deep[..., 0], path), "--pixels", "0..1")["y"]
        np.testing.assert_allclose(fed[0] * 65535, deep[..., 0], atol=0.1)
    np.testing.assert_array_equal(outputs_of(echo([1, 4, 6], np.uint16), "deep.png")["y"][0], deep[..., 0])
    fed = outputs_of(echo([4, 6, 3]), deep_colour_png(deep), "--pixels", "0..1")["y"]
    np.testing.assert_allclose(fed * 65535, deep, atol=0.1)
    small = outputs_of(echo([1, 2, 3]), picture(np.full((4, 6), 100, np.uint16)), "--pixels", "0..1")["y"]
    np.testing.assert_allclose(small * 65535, 100, rtol=1e-5)


@pytest.mark.parametrize("path", ["pages.tiff", "frames.gif", "frames.png"])
def test_every_page_runs(path):
    first, *others = (Image.new("L", (6, 4), level) for level in (10, 20, 30))
    first.save(path, save_all=True, append_images=others)
    model = echo([1, 1, 2, 2], np.uint8)
    assert outputs_of(model, path)["y"].reshape(3, 4).tolist() == [[10] * 4, [20] * 4, [30] * 4]
    assert [piece["page"] for piece in armnn_run.json(model, path)["pieces"]] == [1, 2, 3]
    assert armnn_run(model, path).stdout.splitlines()[2].split()[:4] == ["page", "3", "y:", "30,"]


def test_a_cameras_preview_is_no_page():
    Image.fromarray(PIXELS).save("photo.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (3, 2))])
    assert outputs_of(echo([4, 6, 3], np.uint8), "photo.jpg")["y"].shape == (4, 6, 3)


def test_invert():
    np.testing.assert_array_equal(outputs_of(echo([4, 6, 3], np.uint8), picture(), "--invert")["y"], 255 - PIXELS)


def classifier(side):
    """Its scores are the pixels that it gets."""
    return onnx_file([make_node("Flatten", ["x"], ["y"])], {"x": [1, 1, side, side]}), "--pixels", "0..255"


def test_a_classifier_gets_imagenets_centre_crop_unless_the_picture_has_its_size(rng):
    pixels = rng.integers(0, 256, (256, 320), np.uint8)
    fed = outputs_of(*classifier(224), picture(pixels))["y"].reshape(224, 224)
    np.testing.assert_array_equal(fed, pixels[16:240, 48:272])
    np.testing.assert_array_equal(
        outputs_of(*classifier(224), picture(pixels[:224, :224]))["y"][0], pixels[:224, :224].ravel()
    )
    np.testing.assert_array_equal(
        outputs_of(*classifier(32), picture(pixels[:32, :48]))["y"][0], pixels[:32, 8:40].ravel()
    )
    stretched = outputs_of(*classifier(32), picture(pixels), "--resize", "stretch")["y"].reshape(32, 32)
    np.testing.assert_array_equal(stretched, Image.fromarray(pixels).resize((32, 32), Image.Resampling.BILINEAR))


def test_a_letterbox_keeps_all_of_the_picture():
    fed = outputs_of(echo([9, 6, 3], np.uint8), picture(), "--resize", "letterbox")["y"]
    np.testing.assert_array_equal(fed, np.pad(PIXELS, ((2, 3), (0, 0), (0, 0)), constant_values=114))


def test_bad_pictures_and_options_are_refused():
    assert "is a picture, but input 'x' is [1, 10]" in armnn_run.refusal(echo([1, 10]), picture())
    model = echo([1, 1, 4, 6])
    assert "is grey" in armnn_run.refusal(model, picture(), "--mean", "1,2,3")
    assert "by 255" in armnn_run.refusal(model, picture(), "--std", "0.229,0.224,0.225", status=2)
    assert "not both" in armnn_run.refusal(model, picture(), "--pixels", "0..1", "--std", 2, status=2)
    assert "--mean" in armnn_run.refusal(model, picture(), "--mean", "nan", status=2)
    Path("cut.png").write_bytes(Path("picture.png").read_bytes()[:80])
    assert "cut.png: cannot be read as a picture" in armnn_run.refusal(model, "cut.png")
    assert "x.dat: this kind of file is not known" in armnn_run.refusal(model, file_of(b"\0\1", "x.dat"))


def test_real_classifiers_name_the_cheeseburger_with_labels_and_for_floats_the_scaling(models):
    entries = json.loads((models / "manifest.json").read_text())
    files = [e["file"] for e in entries if "cheeseburger" in e.get("notes", "") and (models / e["file"]).exists()]
    assert files
    for file in files:
        labels = models / "inputs/imagenet_labels_1001.txt"
        scaling = ("--pixels", "-1..1") if "float32" in file else ()
        result = armnn_run(models / file, models / "inputs/cheeseburger.jpg", "--labels", labels, *scaling)
        assert result.stdout.startswith("cheeseburger "), file
