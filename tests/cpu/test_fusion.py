"""Which layers share a kernel. Fused or not, the result is that of the layers one by one."""

import numpy as np
import pytest

from armnn.core.backends.cpu.backend import CpuAcc
from armnn.core.backends.protocol import Options
from armnn.core.layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Convolution2d,
    DepthwiseConvolution2d,
    ElementwiseBinary,
    FullyConnected,
)
from support.cpu_cases import SCHEMES
from support.graphs import run

WEIGHTED = {
    "convolution": (Convolution2d(), (19, 2, 2, 19)),
    "depthwise": (DepthwiseConvolution2d(), (1, 2, 2, 19)),
    "fully connected": (FullyConnected(), (19, 19)),
}
ACTIVATIONS = [Activation.clamp(0), Activation.clamp(-0.5, 1), Activation(ActivationFunction.HARD_SWISH)]


def head(cases, kind, scheme="float32"):
    x = cases.input((1, 3, 8, 19), SCHEMES[scheme].x)
    if kind in WEIGHTED:
        return cases.weighted(WEIGHTED[kind][0], x, WEIGHTED[kind][1], scheme)
    return cases.add(ElementwiseBinary(BinaryOperation(kind)), x, cases.input((19,), x.info.encoding))


def units(cases):
    """How many units the plan has. CpuRef runs it before and after, and CpuAcc after."""
    plan = CpuAcc(Options()).rewrite(cases.graph)
    cases.verify(dict(zip(plan.outputs, run(plan, cases.feeds, "CpuRef"), strict=True)))
    cases.check()
    return len(plan.nodes)


@pytest.mark.parametrize("scheme", ["float32", "int8"])
@pytest.mark.parametrize("kind", [*WEIGHTED, "Add", "Sub", "Mul", "Div"])
def test_an_activation_fuses(cases, kind, scheme):
    cases.add(cases.rng.choice(ACTIVATIONS), head(cases, kind, scheme))
    assert units(cases) == 1


@pytest.mark.parametrize("kind", ["Maximum", "Minimum"])
def test_an_activation_stays_a_layer_of_its_own(cases, kind):
    cases.add(Activation.clamp(0), head(cases, kind))
    assert units(cases) == 2


@pytest.mark.parametrize("kind", ["convolution", "Add"])
def test_a_result_that_is_also_an_output_is_not_fused_away(cases, kind):
    x = head(cases, kind)
    cases.add(Activation.clamp(0), x)
    cases.keep(x)
    assert units(cases) == 2


def test_a_result_with_two_readers_is_not_fused_away(cases):
    x = head(cases, "convolution")
    for activation in ACTIVATIONS[:2]:
        cases.add(activation, x)
    assert units(cases) == 3


def test_a_result_that_is_broadcast_is_not_fused(cases):
    cases.add(ElementwiseBinary(BinaryOperation.ADD), head(cases, "convolution"), cases.input((2, 1, 1, 1)))
    assert units(cases) == 2


@pytest.mark.parametrize("scheme", ["float32", "uint8"])
@pytest.mark.parametrize("kind", WEIGHTED)
def test_a_chain_keeps_the_order_and_layout_of_its_operands(cases, kind, scheme):
    x, subtract = head(cases, kind, scheme), ElementwiseBinary(BinaryOperation.SUB)
    for shape in [x.shape, (19,), (x.shape[2], 1), ()]:
        x = cases.add(subtract, cases.input(shape, SCHEMES[scheme].x), x)
    cases.add(ElementwiseBinary(BinaryOperation.MUL), x, x)
    assert units(cases) == 1


def test_a_fused_clamp_keeps_nan(cases, target):
    x = cases.input((2, 19), np.float32, [[np.nan], [1]])
    cases.add(Activation.clamp(0, 6), cases.weighted(FullyConnected(), x, (19, 19), "float32"))
    cases.check(target)
