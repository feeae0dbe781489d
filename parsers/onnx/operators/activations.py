"""Nonlinearities that have a layer. The rest come from onnx's own definitions."""

import math

import numpy as np

from ....core.graph import Tensor
from ....core.layers import Activation, ActivationFunction, Builder
from ....core.tensor import FLOAT32
from ..operator import Operator, handles
from .common import MAXIMUM, MINIMUM, MUL, constant

PLAIN = {
    "Sigmoid": ActivationFunction.SIGMOID,
    "Tanh": ActivationFunction.TANH,
    "Softplus": ActivationFunction.SOFT_RELU,
    "HardSwish": ActivationFunction.HARD_SWISH,
}


@handles(*PLAIN)
def plain(op: Operator, build: Builder) -> Tensor:
    return build.add(Activation(PLAIN[op.kind]), op.input())


@handles("Relu")
def relu(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    return build.add(Activation.clamp(low=0), x) if x.info.is_float else build.binary(MAXIMUM, x, 0)


@handles("LeakyRelu")
def leaky_relu(op: Operator, build: Builder) -> Tensor:
    return build.add(Activation(ActivationFunction.LEAKY_RELU, op.real("alpha", 0.01)), op.input())


@handles("Elu")
def elu(op: Operator, build: Builder) -> Tensor:
    return build.add(Activation(ActivationFunction.ELU, op.real("alpha", 1)), op.input())


@handles("Selu")
def selu(op: Operator, build: Builder) -> Tensor:
    y = build.add(Activation(ActivationFunction.ELU, op.real("alpha", 1.6732632423543772)), op.input())
    return build.binary(MUL, y, op.real("gamma", 1.0507009873554805))


@handles("Gelu")
def gelu(op: Operator, build: Builder) -> Tensor:
    functions = {"none": ActivationFunction.GELU, "tanh": ActivationFunction.GELU_TANH}
    return build.add(Activation(op.choice("approximate", functions, "none")), op.input())


@handles("Swish")
def swish(op: Operator, build: Builder) -> Tensor:
    return gated(build, op.input(), op.real("alpha", 1))


def gated(build: Builder, x: Tensor, alpha: float) -> Tensor:
    """x * sigmoid(alpha * x)."""
    if alpha == 1:
        return build.add(Activation(ActivationFunction.SILU), x)
    return build.binary(MUL, x, build.add(Activation(ActivationFunction.SIGMOID), build.binary(MUL, x, alpha)))


@handles("HardSigmoid")
def hard_sigmoid(op: Operator, build: Builder) -> Tensor:
    return ramp(build, op.input(), op.real("alpha", 0.2), op.real("beta", 0.5))


def ramp(build: Builder, x: Tensor, alpha: float, beta: float) -> Tensor:
    return build.add(Activation.clamp(0, 1), build.add(Activation(ActivationFunction.LINEAR, alpha, beta), x))


@handles("Clip")
def clip(op: Operator, build: Builder) -> Tensor:
    x, bounds = op.input(), (op.optional(1), op.optional(2))
    if x.info.is_float and all(bound is None or bound.is_static for bound in bounds):
        low, high = op.real("min", -math.inf, input=1), op.real("max", math.inf, input=2)
        # Exporters write "no bound" as the largest float, which would hide a plain ReLU.
        if x.info.dtype == FLOAT32 and high == np.finfo(FLOAT32).max:
            high = math.inf
        if low <= high:
            return build.add(Activation.clamp(low, high), x)
        bounds = constant(low, x.info.dtype), constant(high, x.info.dtype)
    for operation, bound in zip((MAXIMUM, MINIMUM), bounds, strict=True):
        x = build.binary(operation, x, build.reshape(bound, ())) if bound else x
    return x
