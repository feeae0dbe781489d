"""Nonlinearities that have a layer, or that other operators name. The rest come from onnx's own definitions."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

from ....core.errors import UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Activation, ActivationFunction, Builder, ComparisonOperation, UnaryOperation
from ..operator import Operator, handles
from .common import ADD, DIV, MAXIMUM, MINIMUM, MUL

Function: TypeAlias = Callable[[Builder, Tensor], Tensor]


def gated(build: Builder, x: Tensor, alpha: float) -> Tensor:
    """x * sigmoid(alpha * x)."""
    if alpha == 1:
        return build.add(Activation(ActivationFunction.SILU), x)
    return build.binary(MUL, x, build.add(Activation(ActivationFunction.SIGMOID), build.binary(MUL, x, alpha)))


def _layer(function: ActivationFunction) -> Callable[..., Tensor]:
    return lambda build, x, *parameters: build.add(Activation(function, *parameters), x)


def _relu(build: Builder, x: Tensor) -> Tensor:
    return build.add(Activation.clamp(low=0), x) if x.info.is_float else build.binary(MAXIMUM, x, 0)


def _clip(build: Builder, x: Tensor, low: float, high: float) -> Tensor:
    return build.add(Activation.clamp(low, high), x) if low <= high else build.clamp(x, low, high)


def _hard_sigmoid(build: Builder, x: Tensor, alpha: float, beta: float) -> Tensor:
    return _clip(build, build.add(Activation(ActivationFunction.LINEAR, alpha, beta), x), 0, 1)


def _selu(build: Builder, x: Tensor, alpha: float, gamma: float) -> Tensor:
    return build.binary(MUL, build.add(Activation(ActivationFunction.ELU, alpha), x), gamma)


def _softsign(build: Builder, x: Tensor) -> Tensor:
    return build.binary(DIV, x, build.binary(ADD, build.unary(UnaryOperation.ABS, x), 1))


def _thresholded_relu(build: Builder, x: Tensor, alpha: float) -> Tensor:
    return build.select(build.compare(ComparisonOperation.GREATER, x, alpha), x, 0)


def _scaled_tanh(build: Builder, x: Tensor, alpha: float, beta: float) -> Tensor:
    return build.binary(MUL, build.add(Activation(ActivationFunction.TANH), build.binary(MUL, x, beta)), alpha)


FUNCTIONS: dict[str, tuple[Callable[..., Tensor], dict[str, float]]] = {
    "Affine": (_layer(ActivationFunction.LINEAR), {"alpha": 1, "beta": 0}),
    "Elu": (_layer(ActivationFunction.ELU), {"alpha": 1}),
    "HardSigmoid": (_hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": (_layer(ActivationFunction.HARD_SWISH), {}),
    "LeakyRelu": (_layer(ActivationFunction.LEAKY_RELU), {"alpha": 0.01}),
    "Relu": (_relu, {}),
    "ScaledTanh": (_scaled_tanh, {"alpha": 1, "beta": 1}),
    "Selu": (_selu, {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805}),
    "Sigmoid": (_layer(ActivationFunction.SIGMOID), {}),
    "Softplus": (_layer(ActivationFunction.SOFT_RELU), {}),
    "Softsign": (_softsign, {}),
    "Swish": (gated, {"alpha": 1}),
    "Tanh": (_layer(ActivationFunction.TANH), {}),
    "ThresholdedRelu": (_thresholded_relu, {"alpha": 1}),
}
"""Each as a function of (build, x, *parameters), and the attributes that give those, with their defaults."""


@handles(*FUNCTIONS)
def activation(op: Operator, build: Builder) -> Tensor:
    function, defaults = FUNCTIONS[op.kind]
    return function(build, op.input(), *(op.real(name, default) for name, default in defaults.items()))


def named_activation(name: str, alphas: Iterator[float], betas: Iterator[float] | None = None) -> Function:
    """The function that a recurrent or fused operator names, which takes from the lists what parameters it has."""
    known = FUNCTIONS.copy()
    known.update(Clip=(_clip, {"min": -math.inf, "max": math.inf}), Identity=(lambda build, x: x, {}))
    if (entry := {key.lower(): value for key, value in known.items()}.get(name.lower())) is None:
        raise UnsupportedError(f"its activation is {name!r}, but must be one of {list(known)}")
    function, defaults = entry
    parameters = list(map(next, (alphas, betas or alphas), defaults.values()))
    return lambda build, x: function(build, x, *parameters)


@handles("Gelu")
def gelu(op: Operator, build: Builder) -> Tensor:
    functions = {"none": ActivationFunction.GELU, "tanh": ActivationFunction.GELU_TANH}
    return build.add(Activation(op.choice("approximate", functions, "none")), op.input())


@handles("Clip")
def clip(op: Operator, build: Builder) -> Tensor:
    x, bounds = op.input(), (op.optional(1), op.optional(2))
    if x.info.is_float and all(bound is None or bound.is_static for bound in bounds):
        return _clip(build, x, op.real("min", -math.inf, input=1), op.real("max", math.inf, input=2))
    for operation, bound in zip((MAXIMUM, MINIMUM), bounds, strict=True):
        x = build.binary(operation, x, build.reshape(bound, ())) if bound else x
    return x
