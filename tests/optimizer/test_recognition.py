"""Activations, softmax and layer normalization, in the spellings of PyTorch, TensorFlow, JAX and their converters."""

import math

import numpy as np
import pytest

from armnn.core import layers
from armnn.core.layers import BinaryOperation, ReduceOperation, UnaryOperation
from support.graphs import build, constant, quantized, variable
from support.rewrites import (
    TO_NCHW,
    TO_NHWC,
    activation,
    add,
    clamp,
    convolution,
    div,
    kinds_after,
    maximum,
    minimum,
    mul,
    power,
    sub,
    weights,
)

SLOPE, BEND = 0.7978845608, 0.044715
RAMP = [np.linspace(-8, 8, 48, dtype=np.float32).reshape(2, 3, 8)]


def erf(x):
    return build.unary(UnaryOperation.ERF, x)


def tanh_gate(inner):
    return add(activation("TANH", inner), 1)


@pytest.mark.parametrize(
    ("expected", "formula"),
    [
        ("SiLu", lambda x: mul(x, activation("SIGMOID", x))),
        ("SiLu", lambda x: mul(activation("SIGMOID", x), x)),
        ("Gelu", lambda x: mul(mul(x, add(erf(div(x, 1.4142135)), 1)), 0.5)),
        ("Gelu", lambda x: mul(mul(0.5, x), add(1, erf(mul(x, 0.707107))))),
        ("Gelu", lambda x: mul(x, add(mul(erf(div(x, math.sqrt(2))), 0.5), 0.5))),
        ("GeluTanH", lambda x: mul(mul(x, 0.5), tanh_gate(mul(add(x, mul(power(x, 3), BEND)), SLOPE)))),
        ("GeluTanH", lambda x: mul(x, mul(tanh_gate(mul(SLOPE, add(x, mul(BEND, mul(x, mul(x, x)))))), 0.5))),
        ("GeluTanH", lambda x: mul(mul(x, 0.5), tanh_gate(mul(mul(x, SLOPE), add(1, mul(mul(BEND, x), x)))))),
        ("HardSwish", lambda x: div(mul(x, clamp(add(x, 3), 0, 6)), 6)),
        ("HardSwish", lambda x: mul(x, mul(minimum(maximum(add(x, 3), 0), 6), 0.166667))),
        ("HardSwish", lambda x: mul(x, clamp(activation("LINEAR", x, 1 / 6, 0.5), 0, 1))),
    ],
)
def test_activations_are_recognised(expected, formula):
    assert kinds_after(formula(variable([2, 3, 8])), values=RAMP) == expected
    assert kinds_after(formula(convolution(variable([1, 4, 4, 2])))) == f"Convolution2d {expected}"


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: mul(x, activation("SIGMOID", mul(x, 1.702))),
        lambda x: mul(x, activation("SIGMOID", variable(x.shape))),
        lambda x: div(x, activation("SIGMOID", x)),
        lambda x: mul(x, build.add(layers.Activation(layers.ActivationFunction.SIGMOID), x, into=quantized("u1", 0.1))),
        lambda x: mul(mul(x, add(erf(div(x, 1.414)), 1)), 0.5),
        lambda x: mul(mul(x, add(erf(div(1.4142135, x)), 1)), 0.5),
        lambda x: mul(mul(x, add(erf(div(x, 1.4142135)), 1)), constant([[[[0.5]]]])),
        lambda x: mul(mul(x, 0.5), tanh_gate(mul(add(x, mul(power(x, 2), BEND)), SLOPE))),
        lambda x: div(mul(x, clamp(add(x, 3), 0, 5)), 6),
        lambda x: div(mul(x, clamp(sub(x, 3), 0, 6)), 6),
        lambda x: div(mul(x, clamp(add(x, constant([3] * 7 + [2])), 0, 6)), 6),
        lambda x: mul(x, clamp(activation("LINEAR", x, 0.2, 0.5), 0, 1)),
    ],
)
def test_formulas_that_only_look_alike_stay(formula):
    assert not {"SiLu", "Gelu", "GeluTanH", "HardSwish"} & {*kinds_after(formula(variable([2, 3, 8]))).split()}


def test_a_quantized_formula_keeps_its_roundings():
    x = variable([99], quantized("i1", 0.05))
    assert kinds_after(mul(x, activation("SIGMOID", x))) == "Sigmoid Mul"


def test_a_step_of_a_formula_that_is_wanted_too_is_still_computed():
    x = variable([9])
    gate = activation("SIGMOID", x)
    assert kinds_after(mul(x, gate), gate) == "SiLu Sigmoid"


def test_a_square_is_a_product():
    x = variable([3])
    assert kinds_after(power(x, 2), power(2, x), power(x, constant([[2]]))) == "Mul Power Power"


def as_jax(x, largest=ReduceOperation.MAX, axes=(-1, -1), shape=(3, 1)):
    """JAX drops each reduced axis, and puts it back with a reshape."""
    top = build.reshape(maximum(build.reduce(largest, x, axes[:1], keep_dims=False), -np.inf), shape)
    powers = build.unary(UnaryOperation.EXP, sub(x, top))
    return div(powers, build.reshape(build.reduce(ReduceOperation.SUM, powers, axes[1:], keep_dims=False), shape))


def test_softmax_is_recognised():
    assert kinds_after(as_jax(variable([3, 3]))) == "Softmax"


@pytest.mark.parametrize("change", [{"largest": ReduceOperation.MIN}, {"axes": (1, 0)}, {"shape": (1, 3)}])
def test_other_ratios_of_exponentials_stay(change):
    assert "Softmax" not in kinds_after(as_jax(variable([3, 3]), **change))


def mean(x, axes=(-1,)):
    return build.reduce(ReduceOperation.MEAN, x, axes)


def as_pytorch(x, axes=(-1,), epsilon=1e-5, shape=(8,), centre=None):
    centred = sub(x, mean(x if centre is None else centre, axes))
    deviation = build.unary(UnaryOperation.SQRT, add(mean(power(centred, 2), axes), epsilon))
    return add(mul(div(centred, deviation), weights(shape)), constant(np.arange(math.prod(shape)).reshape(shape)))


def as_tensorflow(x, shape=(8,)):
    variance = mean(build.binary(BinaryOperation.SQUARED_DIFFERENCE, x, mean(x)))
    factor = mul(build.unary(UnaryOperation.RSQRT, add(variance, 1e-3)), weights(shape))
    return add(mul(x, factor), sub(weights([8]), mul(mean(x), factor)))


def as_litert_torch(x, axes=(-1,), shape=None):
    """The statistics have no last axis until they meet x."""
    shape, centre = shape or (*x.shape[:-1], 1), build.reduce(ReduceOperation.MEAN, x, axes, keep_dims=False)
    squares = build.binary(BinaryOperation.SQUARED_DIFFERENCE, x, build.reshape(centre, shape))
    factor = build.unary(UnaryOperation.RSQRT, add(build.reduce(ReduceOperation.MEAN, squares, axes, False), 1e-5))
    return add(mul(x, build.reshape(factor, shape)), build.reshape(sub(0, mul(factor, centre)), shape))


@pytest.mark.parametrize("formula", [as_pytorch, as_tensorflow, as_litert_torch])
def test_layer_normalization_is_recognised(formula):
    assert kinds_after(formula(variable([2, 3, 8]))) == "LayerNormalization"


def test_a_mean_may_take_in_axes_of_size_one():
    assert kinds_after(as_litert_torch(variable([1, 3, 8]), axes=[0, 2])) == "LayerNormalization"


def test_layer_normalization_of_channels_is_recognised_once_they_are_last():
    y = as_pytorch(build.transpose(variable([2, 3, 5, 8]), TO_NCHW), axes=[1], shape=(8, 1, 1))
    assert kinds_after(build.transpose(y, TO_NHWC)) == "LayerNormalization"


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: as_pytorch(x, axes=[1]),
        lambda x: as_pytorch(x, axes=[1, 2]),
        lambda x: as_pytorch(x, epsilon=variable([])),
        lambda x: as_pytorch(x, epsilon=constant(np.linspace(0, 1, 8))),
        lambda x: as_pytorch(x, epsilon=-0.01),
        lambda x: as_pytorch(x, centre=variable(x.shape)),
        lambda x: as_tensorflow(x, shape=(8, 1)),
        lambda x: as_litert_torch(x, shape=(2, 1, 8)),
        lambda x: as_litert_torch(x, axes=[0, 2], shape=(1, 8, 1)),
    ],
)
def test_other_normalizations_stay(formula):
    assert "LayerNormalization" not in kinds_after(formula(variable([2, 8, 8])))
