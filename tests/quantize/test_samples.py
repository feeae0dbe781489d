"""What is taken as samples and models, and what is refused."""

import weakref

import numpy as np
import pytest
from onnx import helper

import armnn
from armnn.core import layers
from armnn.core.quantize import samples as choosing
from support.commands import onnx_file
from support.float_models import classifier, dense, model, relu, samples_for
from support.graphs import build, variable


def saved(graph, path):
    armnn.save(graph, path)
    return path.read_bytes()


@pytest.mark.parametrize("scheme", ["int8", "weights4"])
def test_the_same_samples_give_the_same_bytes_in_any_order(rng, scheme, tmp_path):
    graph = classifier(rng, width=64)
    samples = samples_for(graph, rng, 12)
    first = saved(armnn.quantize(graph, samples, scheme), tmp_path / "first.armnn")
    second = armnn.quantize_with_report(graph, reversed([*samples, *samples[:3]]), scheme).graph
    assert saved(second, tmp_path / "second.armnn") == first
    assert saved(armnn.quantize(graph, samples[3:], scheme), tmp_path / "other.armnn") != first


def test_only_so_many_samples_are_held(rng):
    graph, given = model(x := variable([1, 4]), dense(rng, x, 4)), []

    def samples():
        for _ in range(3 * choosing.MOST_SAMPLES):
            (sample,) = samples_for(graph, rng, 1)
            given.append(weakref.ref(sample["x"]))
            yield sample
        assert sum(each() is not None for each in given) <= 2

    chosen = choosing.choose_samples(graph, samples(), lambda *_: None)
    assert (chosen.given, len(chosen.calibration) + len(chosen.held_out)) == (len(given), choosing.MOST_SAMPLES)
    assert not {s[0].tobytes() for s in chosen.calibration} & {s[0].tobytes() for s in chosen.held_out}


def test_an_array_that_is_filled_again_for_each_sample(rng):
    graph, array = classifier(rng), np.empty((1, 8, 8, 3), np.float32)
    samples = ({"x": rng.standard_normal(dtype=np.float32, out=array)} for _ in range(12))
    assert armnn.quantize_with_report(graph, samples).calibrated_on == 10


def test_progress_is_told_of_each_stage(rng):
    graph, last = classifier(rng), {}
    armnn.quantize(graph, samples_for(graph, rng), progress=lambda stage, *steps: last.update({stage: steps}))
    assert last["Reading samples"] == (24, 24) and len(last) > 3
    assert all(done == total for done, total in last.values())


ONES = {"x": np.ones((1, 8, 8, 3), np.float32)}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([[]], {}, "there are no samples"),
        ([None], {}, "int8 needs samples"),
        ([[ONES]], {}, "there is only one sample"),
        ([[ONES] * 5], {}, "all 5 samples are alike"),
        ([[ONES, {"x": ONES["x"] * np.nan}]], {}, "sample 2: input 'x' holds NaN or infinity"),
        ([[ONES, {"x": ONES["x"] * -np.inf}]], {}, "sample 2: input 'x' holds NaN or infinity"),
        ([[{"x": np.ones(3, np.float32)}]], {}, r"sample 1: input 'x' must be float32\[1, 8, 8, 3\]"),
        ([ONES], {}, "samples is a dict, but must be an iterable of dictionaries"),
        (["photos/"], {}, "samples is a str"),
        ([[ONES], "int4"], {}, "the scheme is 'int4', but must be one of int8, int16x8, weights8, weights4"),
        ([[ONES]], {"ends": "int32"}, "must be one of float, int8, uint8"),
        ([[ONES]], {"allowed_loss": 5}, "the allowed loss is 5, but must be above 0 and at most 1"),
        ([None, "weights8"], {"ends": "int8"}, "weights8 computes in floats"),
        ([None, "weights8"], {"allowed_loss": 0.1}, "an allowed loss needs samples"),
    ],
)
def test_refusals(rng, arguments, options, message):
    with pytest.raises(armnn.Error, match=message):
        armnn.quantize(classifier(rng), *arguments, **options)


@pytest.mark.parametrize("scheme", ["int8", "int16x8", "weights8", "weights4"])
def test_a_model_that_is_already_quantized(rng, scheme, tmp_path):
    graph = classifier(rng, width=64)
    samples = samples_for(graph, rng, 6)
    armnn.save(armnn.quantize(graph, samples, scheme), tmp_path / "once.armnn")
    with pytest.raises(armnn.Error, match=r"once\.armnn: the model is already quantized"):
        armnn.quantize(armnn.load(tmp_path / "once.armnn"), samples)


def test_open_sizes_must_be_given(rng, tmp_path):
    path = onnx_file(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        {"x": ["batch", "length", 4]},
        ["y"],
        {"w": np.eye(4, dtype=np.float32)},
        tmp_path / "open.onnx",
    )
    fixed = armnn.load(path, {"x": (1, 9, 4)})
    samples = samples_for(fixed, rng)
    with pytest.raises(armnn.Error, match="quantizing takes one shape for each input, but 'x' is"):
        armnn.quantize(armnn.load(path), samples)
    assert armnn.quantize(fixed, samples).inputs["x"].shape == (1, 9, 4)


def test_a_model_without_products(rng):
    graph = model(x := variable([4]), relu(x))
    with pytest.raises(armnn.Error, match="no convolution or matrix product"):
        armnn.quantize(graph, samples_for(graph, rng))


def test_samples_that_the_float_model_cannot_take(rng):
    graph = model(x := variable([4, 4]), dense(rng, build.unary(layers.UnaryOperation.LOG, x), 4))
    with pytest.raises(armnn.Error, match="the float model computes NaN or infinity in ElementwiseUnary"):
        armnn.quantize(graph, samples_for(graph, rng))
