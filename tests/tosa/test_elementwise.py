"""Elementwise layers on TosaRef alone, against CpuRef."""

import math

import numpy as np
import pytest

from armnn.core import layers
from armnn.core.layers import ActivationFunction, BinaryOperation, UnaryOperation
from armnn.core.tensor import Encoding
from support.graphs import build, constant, is_mostly_saturated, quantized, run, variable
from support.tosa_checks import REALS, assert_matches, every_real, graph_behind, needs_tosa

pytestmark = needs_tosa

UNARY = "ABS NEG SIGN FLOOR CEIL ROUND SQRT RSQRT EXP LOG ERF SIN COS TAN"
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 2, -3, 80, -80], np.float32)


def encoding(kind):
    return variable([], kind).info.encoding


def binary(name, x, y, into=None):
    return build.add(layers.ElementwiseBinary(BinaryOperation[name]), x, y, into=into and encoding(into))


def edges(dtype):
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.min + 1, 0, 1, 2, 100, limits.max - 1, limits.max], dtype)


@every_real
def test_activations(real, rng):
    x = variable([3, 50], real(5))
    functions = [layers.Activation(function, 0.75, -0.25) for function in ActivationFunction]
    assert_matches([build.add(function, x, into=encoding(real(4))) for function in functions], rng)


@every_real
@pytest.mark.parametrize("bounds", [(0, math.inf), (0, 1.5), (-math.inf, -0.3), (-1e30, 1e30), (1, -1)])
def test_clamp_gives_the_same_bytes(real, bounds, rng):
    assert_matches(build.add(layers.Activation.clamp(*bounds), variable([99], real(3))), rng, steps=0)


@pytest.mark.parametrize("name", ["float32", "float16", "int16"])
def test_unary_operations(name, rng):
    x = variable([200], REALS[name](1.5))
    assert_matches([build.unary(UnaryOperation[operation], x) for operation in UNARY.split()], rng)


@pytest.mark.parametrize("name", ["int8", "uint8"])
def test_tables_give_the_same_bytes_for_every_input(name):
    x, into = variable([256], REALS[name](2)), encoding(REALS["int8"](3))
    operations = [operation for operation in UnaryOperation if operation is not UnaryOperation.LOGICAL_NOT]
    outputs = [build.add(layers.ElementwiseUnary(operation), x, into=into) for operation in operations]
    assert_matches(outputs, [np.arange(256).astype(name)], steps=0)


def test_functions_of_infinities_and_nan():
    x = variable(SPECIAL.shape)
    outputs = [build.unary(UnaryOperation[operation], x) for operation in UNARY.split()]
    outputs += [build.add(layers.Activation(function, 0.75, -0.25), x) for function in ActivationFunction]
    assert_matches(outputs, [SPECIAL])


@every_real
@pytest.mark.parametrize("shapes", [([2, 3, 17], [2, 3, 17]), ([5, 1, 7], [6, 1]), ([], [40]), ([], [])], ids=str)
def test_arithmetic(real, shapes, rng):
    x, y = variable(shapes[0], real(2)), variable(shapes[1], real(1.3))
    names = ["ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "PRELU"]
    total, *_ = assert_matches([binary(name, x, y, real(4.1)) for name in names], rng)
    assert total.dtype.kind == "f" or not is_mostly_saturated(total)


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1e-5, 1e4, 1e30])
@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_extreme_scales_saturate_or_vanish(dtype, scale):
    x, y = variable([8, 1], quantized(dtype, 0.5)), variable([8], quantized(dtype, 0.25))
    into = quantized(dtype, scale)
    outputs = [binary(name, x, y, into) for name in ("ADD", "MUL", "SQUARED_DIFFERENCE", "MAXIMUM")]
    assert_matches([*outputs, build.convert(x, into)], [edges(dtype)[:, None], edges(dtype)])


def test_operands_of_different_encodings(rng):
    kinds = [*(real(2) for real in REALS.values()), quantized(np.int16, 1e-4, 900)]
    pairs = [(variable([60], x), variable([60], y)) for x in kinds for y in kinds]
    assert_matches([binary(name, x, y) for x, y in pairs for name in ("SUB", "MUL")], rng)


def test_whole_quotients_are_exact():
    divisors = np.arange(1, 200, dtype=np.float32)
    quotient = binary("DIV", variable([9, 199]), variable([199]))
    assert_matches(
        build.unary(UnaryOperation.FLOOR, quotient), [np.arange(-4, 5, dtype="f4")[:, None] * divisors, divisors]
    )


def test_quotients_of_infinities_and_nan():
    assert_matches(binary("DIV", variable([len(SPECIAL), 1]), variable(SPECIAL.shape)), [SPECIAL[:, None], SPECIAL])


def test_powers_of_every_sign():
    x, y = variable([len(SPECIAL), 1]), variable([11])
    exponents = np.array([0, 1, -1, 2, 3, -2, 0.5, -1.5, np.inf, -np.inf, np.nan], np.float32)
    bases = SPECIAL[:, None].clip(-9, 9)
    assert_matches(binary("POWER", x, y), [bases, exponents])
    assert_matches([binary("POWER", x, constant(exponent)) for exponent in (2, 3, -0.75)], [bases])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64])
def test_plain_integers(dtype):
    values = np.array([-128, -100, -7, -1, 0, 1, 2, 7, 8, 31, 32, 63, 64, 127]).astype(dtype)
    x, y = variable([len(values), 1], dtype), variable([len(values)], dtype)
    outputs = [binary(op.name, x, y) for op in BinaryOperation if op.name not in ("POWER", "ATAN2")]
    outputs += [build.unary(UnaryOperation[name], x) for name in ("ABS", "NEG", "SIGN")]
    assert_matches(outputs, [values[:, None], values])


@pytest.mark.parametrize(
    "kind", [*(real(2) for real in REALS.values()), np.bool_, np.uint8, np.int32, np.int64], ids=str
)
def test_comparisons_and_selection(kind, rng):
    x, y = variable([30, 1], kind), variable([30], kind)
    tests = [build.add(layers.Comparison(operation), x, y) for operation in layers.ComparisonOperation]
    assert_matches([*tests, build.add(layers.Select(), tests[2], y, x)], rng, steps=0)


def test_logic(rng):
    x, y = variable([9, 1], np.bool_), variable([9], np.bool_)
    outputs = [build.add(layers.LogicalBinary(operation), x, y) for operation in layers.LogicalOperation]
    assert_matches([*outputs, build.unary(UnaryOperation.LOGICAL_NOT, x)], rng)


@pytest.mark.parametrize("source", ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32"])
def test_casts(source):
    targets = {"bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32"} - {source}
    if source.startswith("float"):
        values, targets = np.array([*SPECIAL, 127.9, 255.5, 300, -200, 6e4], source), targets - {"int64"}
    else:
        values = np.array([True, False]) if source == "bool" else edges(source)
    x = variable(values.shape, source)
    assert_matches([build.add(layers.Cast(Encoding(np.dtype(target))), x) for target in sorted(targets)], [values])


def test_int64_becomes_the_nearest_float():
    values = np.array([-1, -5, 2**24, -(2**31), 2**31, 2**32 - 256, -(2**40), 3 * 2**50])
    (result,) = run(graph_behind(build.convert(variable([8], np.int64), encoding(np.float32))), [values], "TosaRef")
    assert result.tolist() == values.tolist()


def test_conversions_between_all_encodings(rng):
    kinds = [*(real(2) for real in REALS.values()), *(real(0.7) for real in REALS.values())]
    kinds += [quantized(np.int16, 1e-4, -300), quantized(np.int32, 0.01), quantized(np.uint8, [0.1, 0.02], [3, 200], 0)]
    sources = [variable([2, 40], kind) for kind in kinds]
    encodings = [x.info.encoding for x in sources]
    assert_matches([build.convert(x, to) for x in sources for to in encodings if to != x.info.encoding], rng)


def test_quantize_rounds_ties_to_even_and_takes_nan():
    assert_matches(build.convert(variable(SPECIAL.shape), quantized(np.uint8, 1, 3)), [SPECIAL], steps=0)
