"""Elementwise layers, with the values at which definitions differ."""

import itertools

import numpy as np
import pytest

from armnn.core.backends.opencl.backend import GpuAcc
from armnn.core.backends.opencl.codegen import operations
from armnn.core.layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Cast,
    Comparison,
    ComparisonOperation,
    Dequantize,
    ElementwiseBinary,
    ElementwiseUnary,
    LogicalBinary,
    LogicalOperation,
    Quantize,
    Select,
    UnaryOperation,
)
from armnn.core.tensor import BFLOAT16, BOOL, FLOAT16, FLOAT32, INT8, INT32, INT64, UINT8, UINT32, UINT64, Encoding
from support.graphs import graph_of, quantized

SPECIAL = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 0.3, -7.25, 30, -30, 300.75, 1e10, -1e30, np.inf, -np.inf, np.nan]
ARITHMETIC = [operation for operation in BinaryOperation if not operation.is_bitwise]
EXACT = [each for each in BinaryOperation if each not in (BinaryOperation.POWER, BinaryOperation.ATAN2)]


def each_close(actual, expected, tolerance):
    """Element by element, since a few huge values would hide the rest."""
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance / 10)


def identical(actual, expected, tolerance):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(*(x.astype(FLOAT32) if x.dtype == BFLOAT16 else x for x in (actual, expected)))


def every_pair(cases, values, encoding):
    return cases.input((len(values), 1), encoding, np.c_[values]), cases.input((len(values),), encoding, values)


def test_functions_of_floats(cases, device):
    x = cases.input((len(SPECIAL),), value=SPECIAL)
    for function in ActivationFunction:
        cases.add(Activation(function, 0.75, -0.25), x)
    for operation in UnaryOperation:
        if operation is not UnaryOperation.LOGICAL_NOT:
            cases.add(ElementwiseUnary(operation), x)
    cases.check(device, compare=each_close)


def test_pairs_of_floats(cases, device):
    x, y = every_pair(cases, SPECIAL, FLOAT32)
    for layer in (*map(ElementwiseBinary, ARITHMETIC), *map(Comparison, ComparisonOperation)):
        cases.add(layer, x, y)
    cases.check(device, compare=each_close)


@pytest.mark.parametrize("dtype", [INT8, INT32, UINT64], ids=str)
def test_integers_wrap_and_never_trap(cases, device, dtype):
    limits = np.iinfo(dtype)
    small = np.array([0, 1, -1, 2, -3, 7, 8, 31, 32, 64]).astype(dtype)
    x, y = every_pair(cases, np.append(small, np.array([limits.min, limits.max], dtype)), dtype)
    for layer in (*map(ElementwiseBinary, EXACT), Comparison(ComparisonOperation.LESS)):
        cases.add(layer, x, y)
    for operation in (UnaryOperation.ABS, UnaryOperation.NEG, UnaryOperation.SIGN):
        cases.add(ElementwiseUnary(operation), y)
    cases.check(device)


def test_booleans(cases, device):
    x, y = every_pair(cases, [False, True], BOOL)
    for operation in LogicalOperation:
        cases.add(LogicalBinary(operation), x, y)
    cases.add(ElementwiseUnary(UnaryOperation.LOGICAL_NOT), y)
    for shape, dtype in [((2, 2), FLOAT32), ((2, 17), UINT8), ((1,), INT64)]:
        cases.add(Select(), x, cases.input(shape, dtype), cases.input((), dtype))
    cases.add(ElementwiseUnary(UnaryOperation.LOGICAL_NOT), cases.input((), BOOL))
    cases.check(device, compare=identical)


def test_casts_round_saturate_and_wrap(cases, device):
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, 65519, 65520, 2**-25, 3 * 2**-25, 2**31, 2**63]
    x = cases.input((len(SPECIAL + ties),), value=SPECIAL + ties)
    for dtype in (FLOAT16, BFLOAT16, BOOL, INT8, INT32, UINT32, INT64):
        cases.add(Cast(Encoding(dtype)), x)
    wide = cases.input((5,), INT64, [0, 256, -129, 2**24 + 1, -(2**40) - 3])
    for dtype in (BOOL, INT8, UINT32, FLOAT32, FLOAT16):
        cases.add(Cast(Encoding(dtype)), wide)
    cases.add(Cast(Encoding(FLOAT16)), cases.input(()))
    cases.add(Dequantize(), cases.input((2**16,), FLOAT16, np.arange(2**16, dtype="u2").view(FLOAT16)))
    cases.check(device, compare=identical)


def test_every_pair_of_bytes(cases, either):
    x = cases.input((256, 1), quantized("u1", 0.05, 100), np.c_[:256])
    y = cases.input((256,), quantized("i1", 0.03, -20), np.r_[-128:128])
    for name in ("ADD", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU"):
        cases.add(ElementwiseBinary(BinaryOperation[name]), x, y, into=quantized("u1", 0.1, 128))
    for layer in (Activation(ActivationFunction.GELU), ElementwiseUnary(UnaryOperation.LOG), Activation.clamp(-1, 2)):
        cases.add(layer, y)
    cases.add(Activation(ActivationFunction.TANH), cases.input((999,), quantized("i2", 1e-4)))
    cases.check(either)


def test_quantizing_at_ties(cases, either):
    ties = (np.r_[-300:300] + 0.5).astype(FLOAT32) * np.float32(0.037)
    values = np.r_[ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), SPECIAL].astype(FLOAT32)
    x = cases.input(values.shape, value=values)
    for dtype, zero_point in [("i1", 3), ("u2", 40001), ("i4", -5)]:
        cases.add(Quantize(quantized(dtype, 0.037, zero_point)), x)
    per_axis = quantized("u1", [0.01, 0.02, 0.03], [0, 100, 200], axis=0)
    cases.add(Quantize(per_axis), cases.input((3, 50)))
    cases.add(Dequantize(), cases.input((3, 50), per_axis))
    cases.check(either, compare=identical)


def test_a_fused_product_and_sum_round_twice(cases, device):
    x, y = cases.input((999,)), cases.input((999,))
    product = cases.add(ElementwiseBinary(BinaryOperation.MUL), x, y)
    cases.add(ElementwiseBinary(BinaryOperation.ADD), product, x)
    cases.check(device, compare=identical)


def test_inexact_quotients_are_corrected(cases, small_gpu, monkeypatch):
    """The device here may well divide exactly, so its quotients are spoiled by about as much as OpenCL allows."""
    correct = operations.nearest_quotient

    def spoiled(code, estimate, x, y):
        error = f"(as_{code.type(INT32)}({x}) & 7) - 3"
        off = code.let(FLOAT32, f"as_{code.type(FLOAT32)}(as_{code.type(INT32)}({estimate}) + {error})")
        return correct(code, off, x, y)

    monkeypatch.setattr(operations, "nearest_quotient", spoiled)
    x, y = every_pair(cases, np.r_[cases.rng.normal(size=300), 1:40, 1 - 2.0**-24, 1 + 2.0**-23], FLOAT32)
    cases.add(ElementwiseBinary(BinaryOperation.DIV), x, y)
    cases.check(small_gpu, compare=identical)


def test_broadcasting(cases, device):
    shapes = [((2, 1, 3, 1, 2, 1, 2, 5), (4, 1, 2, 1, 3, 1, 5)), ((), ()), ((3, 20, 1), (3, 1, 1)), ((7, 3), (7, 3))]
    for left, right in shapes:
        cases.add(ElementwiseBinary(BinaryOperation.SUB), cases.input(left), cases.input(right))
    cases.check(device)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16], ids=str)
def test_an_activation_fuses_into_arithmetic_but_not_into_maximum_or_minimum(cases, dtype):
    counts = {"ADD": 1, "SUB": 1, "MUL": 1, "DIV": 1, "MAXIMUM": 2, "MINIMUM": 2}
    for (name, count), activation in itertools.product(
        counts.items(), [Activation.clamp(0), Activation(ActivationFunction.TANH)]
    ):
        x, y = cases.input((4,), dtype), cases.input((4,), dtype)
        result = cases.add(activation, cases.add(ElementwiseBinary(BinaryOperation[name]), x, y))
        assert len(GpuAcc().rewrite(graph_of([x, y], result)).nodes) == count
