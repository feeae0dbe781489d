"""Text, raw bytes, ONNX tensors and sounds."""

import struct
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.commands import armnn_run, echo, encoded_echo, file_of, onnx_file, outputs_of, perceptron
from support.graphs import quantized
from support.tflite_models import applying, with_metadata

TABLE = np.float32([[1, -2.5, 300], [4, 5, 6]])
SAMPLES = np.array([0, 0.5, -1, 0.25])


@pytest.mark.parametrize(
    "text",
    [
        "1 -2.5 3e2 4 5 6",
        "1:-2.5:300\t4,5\n6\n",
        "1: -2.5: 300: 4: 5: 6",
        "\ufeff1,-2.5,300\r\n4,5,6\r\n\r\n",
        "1;-2.5;300\n;;\n4;5;6",
        'Export of 2024\n\n"a","b","c"\n"1","-2.5","300"\n"4","5","6"',
        "# 2 rows\n1 -2.5 300 # the first\n4 5 6",
        "[[1, -2.5, 300],\n [4, 5, 6]]",
        "Identity:0: 1 -2.5 300 4 5 6 ",
        "495: 1 -2.5 300 4 5 6 \n",
    ],
)
def test_text_as_people_save_it(text):
    for name in ("x.csv", "data"):
        np.testing.assert_array_equal(outputs_of(echo([2, 3]), file_of(text, name))["y"], TABLE, strict=True)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("1 2 3 4 5", "holds 5 values, but input 'x' is [2, 3] and takes 6"),
        ("1,2,3\n4,N/A,6", "'N/A' on line 2"),
        ("#DIV/0!,#N/A,3\n1,2,3\n4,5,6", "'#DIV/0!' on line 1"),
        ("1,,2,3\n4,,5,6", "line 1 has an empty cell"),
        (",0,1\n0,1.5,2.5\n1", "line 1 has an empty cell"),
        ("1,5;2,5;3,5", "write decimals with a point"),
        ("1 2 3 4 5 1e300", "1e+300 does not fit"),
        ("hello", "without numbers"),
        ("1 2 3 4 5 6".encode("utf-16"), "UTF-8"),
    ],
)
def test_text_that_might_be_misread_is_refused(content, words):
    assert words in armnn_run.refusal(echo([2, 3]), file_of(content, "x.txt"))


@pytest.mark.parametrize(
    ("declared", "shape"), [(["n", 3], (2, 3)), (["n", "m"], (2, 3)), (["n", 1, "m"], (1, 1, 6)), (["n", 2], (3, 2))]
)
def test_text_decides_open_sizes(declared, shape):
    assert outputs_of(echo(declared), file_of("1 2 3\n4 5 6"))["y"].shape == shape


def test_a_shape_that_the_layers_cannot_take_is_named():
    model = onnx_file([helper.make_node("Add", ["x", "c"], ["y"])], {"x": ["n"]}, constants={"c": np.ones(3, "f")})
    assert armnn_run.refusal(model, file_of("1 2")).endswith("check that the model takes the input shapes {'x': [2]}")


def test_a_model_in_the_place_of_an_input_is_named():
    assert "this is a model, not an input" in armnn_run.refusal(file_of("1 2"), echo([2]))


def test_a_part_of_a_tensor_s_name_is_completed():
    assert armnn_run.refusal(perceptron([2, 2, 2]), "--outputs", "HID").endswith("try ['hidden1']")


def test_text_cannot_decide_every_shape():
    assert "a multiple of 4" in armnn_run.refusal(echo(["n", 4]), file_of("1 2 3 4 5 6"))
    assert "--shape" in armnn_run.refusal(echo([1, "height", "width"]), file_of("1 2 3 4 5 6"))


def test_text_holds_stored_integers_unless_it_is_to_be_quantized():
    assert outputs_of(echo([1], np.int64), file_of(f"{2**62 + 1}"))["y"].tolist() == [2**62 + 1]
    model = encoded_echo([2], quantized(np.uint8, 0.5, 10))
    assert outputs_of(model, file_of("3 4.0"))["y"].tolist() == [3, 4]
    assert outputs_of(model, file_of("3 -1.5"), "-q")["y"].tolist() == [16, 7]
    assert all("add -q" in armnn_run.refusal(model, file_of(text)) for text in ("3 1.5", "3 256"))


def test_raw_bytes():
    raw = file_of(TABLE.tobytes(), "x.raw")
    np.testing.assert_array_equal(outputs_of(echo([2, 3]), raw)["y"], TABLE)
    assert "6 values of float32, but input 'x' is float32[7] and takes 7" in armnn_run.refusal(echo([7]), raw)
    model = encoded_echo([6], quantized(np.int8, 0.5))
    assert "add -q" in armnn_run.refusal(model, raw)
    assert outputs_of(model, raw, "-q")["y"].tolist() == [2, -5, 127, 8, 10, 12]
    assert outputs_of(echo([2], bool), file_of(b"\0\7", "x.bin"))["y"].tobytes() == b"\0\1"


def test_onnx_tensors():
    tensor = numpy_helper.from_array(TABLE, "anything")
    np.testing.assert_array_equal(outputs_of(echo(["n", 3]), file_of(tensor.SerializeToString(), "x.pb"))["y"], TABLE)
    assert "an ONNX tensor" in armnn_run.refusal("model.onnx", file_of(tensor.SerializeToString()[:-3], "x.pb"))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    assert "in another file" in armnn_run.refusal("model.onnx", file_of(tensor.SerializeToString(), "x.pb"))


def recording(samples=SAMPLES, width=2, channels=1, rate=16000):
    whole = (samples * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, -width:] ^ (128 if width == 1 else 0)
    with wave.open("x.wav", "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes(whole.tobytes())
    return "x.wav"


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_sounds_of_every_width(width):
    assert outputs_of(echo(["batch", "samples"]), recording(width=width))["y"].tolist() == [SAMPLES.tolist()]


def test_a_sound_of_floats_with_the_extensible_header_and_an_odd_chunk():
    header = struct.pack("<HHIIHHHHIH14x", 0xFFFE, 1, 8000, 32000, 4, 32, 22, 32, 0, 3)
    chunks = b"fmt (\0\0\0" + header + b"LIST\1\0\0\0a\0" + b"data\xff\xff\xff\xff" + SAMPLES.astype("<f4").tobytes()
    assert outputs_of(echo([4]), file_of(b"RIFF\0\0\0\0WAVE" + chunks, "x.wav"))["y"].tolist() == SAMPLES.tolist()


def test_channels_are_mixed_and_plain_integers_are_16_bit_samples():
    assert outputs_of(echo([2], np.int16), recording(channels=2))["y"].tolist() == [8192, -12288]
    assert "16,000 Hz, 2 channels mixed, 16-bit samples" in armnn_run("model.onnx", "x.wav").stdout


def test_sounds_that_do_not_fit_are_refused():
    assert "holds 4 values, but input 'x' is [5] and takes 5" in armnn_run.refusal(echo([5]), recording())
    assert "features" in armnn_run.refusal(echo([2, 2]), recording())
    assert "cut short" in armnn_run.refusal(echo([3]), file_of(Path("x.wav").read_bytes()[:-2], "cut.wav"))
    model = file_of(with_metadata(applying("TANH", (4,)), sample_rate=16000), "model.tflite")
    assert "at 8,000 Hz, but input 'x' takes 16,000" in armnn_run.refusal(model, recording(rate=8000))
