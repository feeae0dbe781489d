"""What makes the loss small, and what is said of it."""

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.quantize import made_up
from armnn.core.quantize.grids import Bytes, Nibbles
from armnn.core.quantize.rounding import SECTION, round_to_fit, round_to_nearest
from armnn.core.quantize.samples import choose_samples
from support.float_models import (
    activation,
    classifier,
    convolution,
    dense,
    depthwise,
    loss,
    model,
    products,
    relu,
    samples_for,
    with_one_hard_layer,
)
from support.graphs import build, constant, run, variable


def test_channels_a_hundred_times_apart_are_evened_out(rng):
    """One scale for all would leave the weakest channel a step or two, and a loss of over 15%."""
    x, gains = variable([1, 12, 12, 8]), np.geomspace(1, 0.01, 16)
    uneven = relu(convolution(rng, x, 16, gains=gains))
    graph = model(x, convolution(rng, relu(depthwise(rng, uneven, gains=1 / gains, bias=0)), 8))
    assert loss(armnn.quantize(graph, samples_for(graph, rng)), graph, samples_for(graph, rng, 4)) < 0.06


def test_channels_are_evened_out_around_a_float_layer_too(rng):
    """As in a transformer, where two channels of a sum are far larger than the rest."""
    x, sizes = variable([256, 16]), np.where(np.arange(16) < 2, 100.0, 1.0)
    normalization = layers.BatchNormalization(epsilon=0)
    statistics = map(constant, (np.zeros(16), sizes**2, np.zeros(16), np.ones(16)))
    graph = model(x, dense(rng, build.add(normalization, relu(dense(rng, x, 16, gains=sizes)), *statistics), 8))
    assert loss(armnn.quantize(graph, samples_for(graph, rng)), graph, samples_for(graph, rng, 2)) < 0.08


@pytest.mark.parametrize("scheme", ["int8", "int16x8", "weights8"])
def test_dead_channels(rng, scheme):
    """One has no weights, one next to none but a bias, and one never passes its ReLU and meets huge weights."""
    x, weights, bias = variable([32, 8]), rng.normal(size=(8, 8)) / 3, np.array([0, 2, -50, 0, 0, 0, 0, 0])
    weights[0], weights[1] = 0, 1e-20
    hidden = relu(build.add(layers.FullyConnected(), x, constant(weights), constant(bias)))
    second = rng.normal(size=(6, 8))
    second[:, 2] = 1e4
    graph = model(x, build.add(layers.FullyConnected(), hidden, constant(second)))
    assert loss(armnn.quantize(graph, samples_for(graph, rng), scheme), graph, samples_for(graph, rng, 4)) < 0.04


def test_a_layer_that_is_dead_altogether(rng):
    x = variable([8, 8])
    dead = relu(build.add(layers.FullyConnected(), x, constant(np.zeros((4, 8))), constant([-1] * 4)))
    graph = model(x, dense(rng, dead, 6, bias=1))
    assert loss(armnn.quantize(graph, samples_for(graph, rng)), graph, samples_for(graph, rng, 2)) < 0.02


def test_a_sample_in_other_units_is_left_out(rng):
    graph = classifier(rng)
    samples = samples_for(graph, rng)
    samples[5] = {"x": 255 * samples[5]["x"]}
    result = armnn.quantize_with_report(graph, samples)
    assert result.outliers == 1
    assert loss(result.graph, graph, samples_for(graph, rng, 8)) < 0.03


def test_loud_samples_among_quiet_ones_stay(rng):
    graph = classifier(rng)
    strengths = [*[1] * 37, 4, 16, 64]
    samples = [
        {"x": strength * sample["x"]} for strength, sample in zip(strengths, samples_for(graph, rng, 40), strict=True)
    ]
    assert choose_samples(graph, samples, lambda *_: None).outliers == 0


def test_a_score_can_still_be_high_if_no_sample_made_it_so(rng):
    """The samples' two inputs always cancel, so their score stays below a quarter."""
    x = variable([64, 2])
    logits = build.add(layers.FullyConnected(), x, constant([[3, 3]]), constant([-3]))
    graph = model(x, activation("SIGMOID", logits))
    first = rng.uniform(-1, 1, (12, 64, 1))
    samples = [{"x": np.float32(np.hstack([each, rng.uniform(0, 0.6, (64, 1)) - each]))} for each in first]
    (scores,) = run(armnn.quantize(graph, samples), [np.ones((64, 2), np.float32)], "CpuRef")
    np.testing.assert_allclose(scores, 0.95, atol=0.02)


def test_rare_large_values_are_clipped(rng):
    graph = model(x := variable([8192, 4]), dense(rng, x, 4))
    samples = samples_for(graph, rng, 12)
    for sample in samples:
        sample["x"][0, 0] = rng.uniform(5, 6)
    samples[0]["x"][0, 0] = samples[1]["x"][0, 0] = samples[2]["x"][0, 0] = 20
    (node,) = products(armnn.quantize(graph, samples)).values()
    assert node.inputs[0].info.scale * 255 < 24


def test_pixels_keep_their_exact_values(rng):
    graph = classifier(rng)
    samples = [{"x": rng.integers(-30, 290, (1, 8, 8, 3)).clip(0, 255).astype(np.float32)} for _ in range(12)]
    quantization = armnn.quantize(graph, samples, ends="uint8").inputs["x"].info.quantization
    assert (quantization.scales, quantization.zero_points) == ((1,), (0,))


@pytest.mark.parametrize("grid", [Bytes, Nibbles])
@pytest.mark.parametrize("depth", [64, SECTION + 64])
def test_fitted_weights_give_far_less_error_than_the_nearest(rng, grid, depth):
    """On other rows than those that they were fitted to."""
    rows = (rng.normal(size=(1, 3000, 16)) @ rng.normal(size=(16, depth)) + 3).astype(np.float32)
    matrices, bias = rng.normal(size=(1, 8, depth)).astype(np.float32), np.zeros((1, 8))
    targets = rows @ matrices.mT

    def error(rounded):
        found = rows[:, 2500:] @ (rounded.codes * rounded.grid.steps()).mT + rounded.bias
        return np.sqrt(np.mean((found - targets[:, 2500:]) ** 2))

    fitted = round_to_fit(matrices, bias, grid, rows[:, :2500], targets[:, :2500])
    assert grid.limits[0] <= fitted.codes.min() and fitted.codes.max() <= grid.limits[1]
    assert error(fitted) < 0.4 * error(round_to_nearest(matrices, bias, grid))


def test_without_samples_the_weights_of_a_model_of_pictures_are_still_fitted(rng, monkeypatch):
    x = variable([1, 16, 16, 3])
    graph = model(x, convolution(rng, relu(convolution(rng, x, 32, 3)), 32, 3))
    smooth = [{"x": np.sin(sample["x"].cumsum(1).cumsum(2) / 8)} for sample in samples_for(graph, rng, 2)]
    result = armnn.quantize_with_report(graph, None, "weights4")
    assert result.given == 0
    monkeypatch.setattr(made_up, "FITTED", 0)
    assert loss(result.graph, graph, smooth) < 0.8 * loss(armnn.quantize(graph, None, "weights4"), graph, smooth)


def test_the_report_tells_the_loss_on_other_samples(rng):
    graph = model(x := variable([512, 16]), dense(rng, relu(dense(rng, x, 16)), 8))
    result = armnn.quantize_with_report(graph, samples_for(graph, rng, 30))
    assert (result.given, result.calibrated_on, result.measured_on, result.narrow_share) == (30, 25, 5, 1)
    (output,) = result.outputs
    assert output.loss == pytest.approx(loss(result.graph, graph, samples_for(graph, rng, 8)), rel=0.2)
    assert output.decibels == pytest.approx(-20 * np.log10(output.loss))


def test_a_useless_result_is_refused_and_its_cause_named(rng):
    graph = with_one_hard_layer(rng)
    with pytest.raises(
        armnn.Error, match=r"would be useless: the error of output 'y' .* are '(hard|after)', '(hard|after)"
    ):
        armnn.quantize(graph, samples_for(graph, rng))


def test_an_allowed_loss_keeps_only_the_worst_layers_wider(rng):
    graph = with_one_hard_layer(rng)
    result = armnn.quantize_with_report(graph, samples_for(graph, rng), allowed_loss=0.08)
    assert {layer.name for layer in result.layers if layer.is_kept_wider} == {"hard", "after"}
    assert {name for name, node in products(result.graph).items() if node.output.info.is_float} == {"hard", "after"}
    assert result.outputs[0].loss <= 0.08
    assert loss(result.graph, graph, samples_for(graph, rng, 8)) < 0.08


def test_an_allowed_loss_that_nothing_meets_is_refused(rng):
    graph = classifier(rng)
    with pytest.raises(armnn.Error, match=r"a loss of 0.001% cannot be met: with 3 of 4 layers kept wider"):
        armnn.quantize(graph, samples_for(graph, rng), allowed_loss=1e-5)


def test_an_allowed_loss_turns_4_bits_into_8(rng):
    graph = model(x := variable([32, 64]), dense(rng, relu(dense(rng, x, 64)), 64))
    result = armnn.quantize_with_report(graph, samples_for(graph, rng), "weights4", allowed_loss=0.02)
    assert [layer.is_kept_wider for layer in result.layers] == [True, True]
    assert 0 < loss(result.graph, graph, samples_for(graph, rng, 4)) < 0.02
