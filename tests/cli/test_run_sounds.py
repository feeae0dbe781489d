"""Sounds reach a model at its rate, whole or in windows, and never where it takes features."""

import json
import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

from support.commands import (
    accumulator,
    armnn_convert,
    armnn_run,
    array_file,
    echo,
    encoded_echo,
    file_of,
    onnx_file,
    outputs_of,
)
from support.graphs import quantized
from support.tflite_models import applying, with_metadata

SAMPLES = np.array([0, 0.5, -1, 0.25])


def tone(rate, hertz=440):
    """A tenth of a second."""
    return np.sin(2 * np.pi * hertz * np.arange(rate // 10) / rate) / 2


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
    line = armnn_run.refusal(echo([5]), recording())
    assert "has 4 samples" in line and "takes 5" in line and "--window 5" in line
    assert "cut short" in armnn_run.refusal(echo([3]), file_of(Path("x.wav").read_bytes()[:-2], "cut.wav"))
    assert "apply to sounds" in armnn_run.refusal(echo([1]), "x=1", "--window", 1)
    assert "add --window" in armnn_run.refusal(echo([1]), recording(), "--hop", 1, status=2)
    assert "for one run" in armnn_run.refusal(echo([1]), recording(), "--window", 1, "-I", 2, status=2)


@pytest.mark.parametrize("shape", [[2, 2], ["batch", 2], [1, 2, "frames"], ["batch", "frames", 2], ["batch", 1]])
def test_a_sound_is_never_cut_into_a_batch_or_into_features(shape):
    assert "features" in armnn_run.refusal(echo(shape), recording())


def test_an_input_whose_range_is_not_a_waveforms_takes_no_sound():
    assert "no waveform" in armnn_run.refusal(
        encoded_echo([1, 2], quantized(np.int16, 0.0075)), recording(), "--window", 2
    )
    assert outputs_of(encoded_echo([4], quantized(np.int8, 1 / 128)), recording())["y"].tolist() == [0, 64, -128, 32]


@pytest.mark.parametrize("said_by", ["option", "number", "array", "metadata", "convert"])
@pytest.mark.parametrize("length", [1600, "samples"])
def test_a_sound_is_resampled_to_the_rate_wherever_that_is_said(said_by, length):
    with_rate = onnx_file([make_node("Identity", ["x"], ["y"])], {"x": [length], "sr": []}, path="rate.onnx")
    subgraph = applying("ABS", (1600,))
    subgraph.inputs[0].shapeSignature = [-1 if length == "samples" else length]
    armnn_convert(echo([1600]), "stored.armnn", "--sample-rate", 16000)
    arguments = {
        "option": (echo([length]), "--sample-rate", 16000),
        "number": (with_rate, "sr=16000"),
        "array": (with_rate, f"sr={array_file(np.float32(16000))}"),
        "metadata": (file_of(with_metadata(subgraph, sample_rate=16000), "model.tflite"),),
        "convert": ("stored.armnn",),
    }[said_by]
    # The higher tone is beyond the new rate, and must vanish rather than fold back.
    fed = outputs_of(*arguments, recording(tone(48000) + tone(48000, 15000) / 2, rate=48000))["y"]
    np.testing.assert_allclose(abs(fed)[100:-100], abs(tone(16000))[100:-100], atol=2e-3)


def test_two_rates_that_disagree_are_refused():
    model = onnx_file([make_node("Identity", ["x"], ["y"])], {"x": [4], "sr": []})
    assert "--sample-rate is 8000" in armnn_run.refusal(model, recording(), "sr=16000", "--sample-rate", 8000)


@pytest.mark.parametrize(
    ("options", "windows"),
    [
        ("--window 2", [[0, 0.5], [-1, 0.25]]),
        ("--window 3", [[0, 0.5, -1], [0.25, 0, 0]]),
        ("--window 3 --hop 1", [[0, 0.5, -1], [0.5, -1, 0.25]]),
        ("--window 1 --hop 2", [[0], [-1]]),
        ("--window 5", [[0, 0.5, -1, 0.25, 0]]),
    ],
)
def test_windows_cover_the_sound_and_their_outputs_are_stacked(options, windows):
    assert outputs_of(echo(["batch", "samples"]), recording(), *options.split())["y"][:, 0].tolist() == windows


def test_state_carries_from_window_to_window_and_results_go_by_time():
    arguments = accumulator(), recording(rate=2), "--window", 1
    pieces = armnn_run.json(*arguments)["pieces"]
    assert [(piece["start"], piece["end"]) for piece in pieces] == [(0, 0.5), (0.5, 1), (1, 1.5), (1.5, 2)]
    assert [piece["outputs"][0]["values"] for piece in pieces] == [[1], [1.5], [0.5], [0.75]]
    assert armnn_run(*arguments).stdout.splitlines()[1].split() == ["0.500", "s", "y:", "1.5"]


def test_each_recording_of_a_folder_starts_afresh():
    Path("sounds").mkdir()
    for name in "ab":
        Path(recording()).rename(f"sounds/{name}.wav")
    lines = armnn_run(accumulator(), "sounds", "--window", 1, "--save-outputs", "out").stdout.splitlines()
    assert [json.loads(line)["pieces"][-1]["outputs"][0]["values"] for line in lines] == [[0.75], [0.75]]
    assert np.load("out/b.wav.npz")["y"].shape == (4, 1)


def test_a_state_that_nothing_carries_is_refused():
    model = onnx_file([make_node("Add", ["x", "h"], ["next"])], {"x": [1], "h": [3]}, ["next"])
    assert "--carry next=h" in armnn_run.refusal(model, recording(), "h=0", "--window", 1)
    assert outputs_of(model, recording(), array_file(np.ones(3)), "--window", 1)["next"].shape == (4, 3)
