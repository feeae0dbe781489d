"""Uses of every TfLite operator that stands alone, without other subgraphs or resource variables."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from support.graphs import quantized
from support.tflite_operands import (
    NARROW,
    QUANTIZED,
    Operand,
    bias,
    computes,
    exactly,
    fed,
    fixed,
    indices,
    moves,
    span,
    state,
    weights,
)

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
SAME, VALID = range(2)
FLOAT, BYTES, SIGNED = ("float32",), ("float32", "qint8", "quint8"), ("float32", "qint8", "qint16")
STORED = ("float32", "int32", "qint8", "quint8")


def unit_range(low):
    """The output of a function whose range LiteRT fixes: from 0 or -1, up to 1."""
    scale = (1 - low) / 256
    fixed_ranges = {
        "qint8": quantized(np.int8, scale, 0 if low else -128),
        "quint8": quantized(np.uint8, scale, 128 if low else 0),
        "qint16": quantized(np.int16, 2**-15),
    }
    return lambda tested, earlier: fixed_ranges.get(tested, tested)


def log_range(tested, earlier):
    return {"qint8": quantized(np.int8, 1 / 16, 127), "quint8": quantized(np.uint8, 1 / 16, 255)}.get(tested, tested)


def positive(*shape):
    return fed(*shape, low=0.5, high=3)


def arithmetic():
    for kind, options in (("ADD", schema.AddOptionsT), ("SUB", schema.SubOptionsT), ("MUL", schema.MulOptionsT)):
        general = {} if kind == "MUL" else {"potScaleInt16": False}
        yield computes(kind, fed(2, 3, 5), fed(2, 3, 5, low=-1), options=options(**general), gives=span(9))
        yield computes(kind, fed(2, 1, 3, 1, 2), fixed(4, 1, 3, 2), options=options(RELU6, **general), gives=span(9))
        yield moves(kind, fed(7), fed(), options=options(RELU_N1_TO_1)).only("float32", "int32", "int64")
    yield moves("ADD", fed(2, 9), fed(9), options=schema.AddOptionsT()).only("int16")
    yield computes("DIV", fed(2, 3, 5), positive(3, 1), options=schema.DivOptionsT(), gives=span(6), needs=BYTES)
    yield moves("DIV", fed(9), fed(9, low=-3, high=-0.5), options=schema.DivOptionsT(RELU)).only("float32", "int32")
    for kind in ("FLOOR_DIV", "FLOOR_MOD"):
        yield moves(kind, fed(4, 6), exactly([-7, -2, -1, 1, 3, 5]), needs=("float32", "int32", *NARROW[::2]))
    for kind in ("MAXIMUM", "MINIMUM"):
        yield moves(kind, fed(2, 1, 5), fed(3, 5), needs=STORED)
    yield computes("SQUARED_DIFFERENCE", fed(3, 5), fed(5, low=-1), gives=span(0, 36), needs=BYTES[:2])
    yield moves("POW", positive(3, 5), exactly([0, 1, 2, 3, 4])).only("float32", "int32")
    yield computes("POW", positive(3, 5), fed(3, 1), needs=FLOAT).without("int32")
    yield moves("ATAN2", fed(3, 5), fed(3, 5))
    yield computes("PRELU", fed(1, 3, 4, 5), weights(1, 1, 5), gives=span(4))
    yield moves("ADD_N", fed(3, 5), fed(3, 5), fixed(3, 5), needs=("float32", "int32"))
    yield moves("BITWISE_XOR", fed(3, 5), fed(5), needs=("int32", "uint32", *NARROW))
    yield moves("RIGHT_SHIFT", fed(3, 5), exactly([0, 1, 2, 3, 7]), needs=("int32", "uint32", *NARROW)).without(
        *QUANTIZED
    )
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        yield moves(f"STABLEHLO_{name}", fed(3, 5), fed(3, 5)).without(*QUANTIZED)
    yield moves("STABLEHLO_AND", fed(3, 5), fed(3, 5), needs=("bool", "int32")).without(*QUANTIZED)
    yield moves("STABLEHLO_SHIFT_LEFT", fed(4), exactly([0, 1, 2, 5]), needs=("int32",)).without(*QUANTIZED)


def functions():
    for kind in ("NEG", "SIGN", "FLOOR", "CEIL", "SIN", "COS", "ELU"):
        yield computes(kind, fed(3, 11), needs=FLOAT)
    yield computes("ROUND", exactly([-2.5, -1.5, -0.5, 0.4, 0.5, 1.5, 2.5, 2.6], "input"), needs=FLOAT)
    yield computes("ABS", fed(3, 11), gives=span(0, 4), needs=SIGNED)
    yield computes("SQUARE", fed(3, 11), gives=span(0, 9), needs=FLOAT)
    yield computes("EXP", fed(3, 11), gives=span(0, 21), needs=SIGNED, fine_steps=4)
    for kind in ("SQRT", "RSQRT", "LOG"):
        yield computes(kind, positive(3, 11), gives=span(2), needs=FLOAT, fine_steps=4)
    for kind in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"):
        yield computes(kind, fed(3, 11, high=8), gives=span(-2, 9), needs=BYTES)
    yield computes("LOGISTIC", fed(3, 11), gives=unit_range(0), fine_steps=4)
    yield computes("TANH", fed(3, 11), gives=unit_range(-1), fine_steps=8)
    yield computes("HARD_SWISH", fed(3, 11, low=-5, high=5), gives=span(-1, 5), needs=BYTES)
    yield computes("LEAKY_RELU", fed(3, 11), options=schema.LeakyReluOptionsT(0.3), gives=span(-1, 3))
    for approximate in (False, True):
        yield computes("GELU", fed(3, 11), options=schema.GeluOptionsT(approximate), gives=span(-1, 3), needs=BYTES)


def logic():
    for kind in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
        operands = exactly([[-2], [0], [1]], "input"), exactly([1, 0, 2, -2], "input")
        yield moves(kind, *operands, gives="bool", needs=STORED).without(*NARROW)
    yield moves("GREATER", fed(4, 9), fed(9), gives="bool").only("int16")
    yield moves("LESS", fed(4, 9), fed(9, low=-1, high=2), gives="bool").only("qint8", "quint8")
    for kind in ("LOGICAL_AND", "LOGICAL_OR"):
        yield moves(kind, fed(3, 5), fed(5), needs=("bool",))
    yield moves("LOGICAL_NOT", fed(3, 5), needs=("bool",))
    yield moves("SELECT", fed(3, 5, type="bool"), fed(3, 5), fed(3, 5), needs=STORED)
    yield moves("SELECT", fed(3, type="bool"), fed(3, 2, 3), fed(3, 2, 3), needs=STORED)
    yield moves("SELECT_V2", fed(3, 1, type="bool"), fed(2, 1, 5), fixed(), needs=STORED)
    yield moves("BUCKETIZE", fed(4, 5), options=schema.BucketizeOptionsT([-10, -1, 0, 0.5, 2]), gives="int32")


def conversions():
    for name in ("float32", "float16", "bool", "uint8", "int16", "int32", "int64", "complex64"):
        yield moves("CAST", fed(2, 9, low=0), gives=name, needs=("float32", "int32", "bool"))
    yield moves("CAST", fed(2, 9), gives="int32").only("float32", "int8", "int64")
    for name in QUANTIZED:
        yield computes(
            "QUANTIZE", fed(3, 11), gives=Operand(low=-2, high=4, type=name), needs=("float32", name)
        ).without("int32")
    yield computes("QUANTIZE", fed(3, 11), gives=quantized(np.int32, 1e-3)).only("qint16")
    yield computes("QUANTIZE", fed(11, type=quantized(np.int32, 1e-3))).only("qint8", "qint16")
    per_axis = quantized(np.int8, [0.02, 0.03, 0.05], [-3, 0, 7], axis=1)
    yield computes("QUANTIZE", fed(2, 3, 4), gives=Operand((2, 3, 4), type=per_axis)).only("float32")
    yield computes("DEQUANTIZE", fed(3, 11), gives="float32", needs=("float16", *QUANTIZED))
    yield computes("DEQUANTIZE", fed(2, 3, 4, type=per_axis)).only("float32")
    yield moves("FAKE_QUANT", fed(4, 9), options=schema.FakeQuantOptionsT(-1.1, 2.3, 5)).only("float32")
    yield moves("BITCAST", fed(3, 2), gives="uint8").only("int8", "int16", "uint32", "int64")
    yield moves("BITCAST", fed(3, 2), gives="int32").only("int16", "uint32", "uint64")
    for kind in ("REAL", "IMAG", "COMPLEX_ABS"):
        yield moves(kind, fed(3, 5), gives="float32", needs=("complex64",))
    for lengths in ([4, 8], [2, 4], [8, 16], [1, 8]):
        yield moves("RFFT2D", fed(2, 4, 7), lengths, gives="complex64")


def convolutions():
    x, total = fed(2, 7, 6, 4), span(8)
    for options in (
        schema.Conv2DOptionsT(SAME, 1, 1),
        schema.Conv2DOptionsT(SAME, 2, 3, RELU6),
        schema.Conv2DOptionsT(VALID, 1, 2, RELU, 2, 1),
    ):
        yield computes("CONV_2D", x, weights(5, 3, 2, 4, axis=0), bias(5), options=options, gives=total)
    options = schema.Conv2DOptionsT(SAME, 1, 1, RELU_N1_TO_1, 2, 2, quantizedBiasType=schema.TensorType.INT32)
    yield computes("CONV_2D", x, weights(6, 2, 2, 2), bias(6, np.int32), options=options, gives=total)
    for multiplier, options in (
        (1, schema.DepthwiseConv2DOptionsT(SAME, 2, 1, 1, RELU6)),
        (3, schema.DepthwiseConv2DOptionsT(VALID, 1, 1, 3, NONE, 1, 2)),
    ):
        operands = x, weights(1, 3, 2, 4 * multiplier, axis=3), bias(4 * multiplier)
        yield computes("DEPTHWISE_CONV_2D", *operands, options=options, gives=span(5))
    for shape, options in (
        ([2, 14, 12, 5], schema.TransposeConvOptionsT(SAME, 2, 2, RELU)),
        ([2, 13, 16, 5], schema.TransposeConvOptionsT(SAME, 3, 2)),
        ([2, 16, 7, 5], schema.TransposeConvOptionsT(VALID, 1, 2)),
    ):
        yield computes("TRANSPOSE_CONV", shape, weights(5, 3, 2, 4, axis=0), x, bias(5), options=options, gives=total)
    volume, filters = fed(2, 4, 5, 4, 3), fixed(2, 3, 2, 3, 3)
    yield moves("CONV_3D", volume, filters, fixed(3), options=schema.Conv3DOptionsT(SAME, 2, 1, 2, RELU))
    yield moves("CONV_3D", volume, filters, options=schema.Conv3DOptionsT(VALID, 1, 1, 1, NONE, 2, 3, 1))
    for shape, options in (
        ([2, 8, 9, 4, 3], schema.Conv3DOptionsT(SAME, 2, 1, 2, RELU)),
        ([2, 6, 7, 8, 3], schema.Conv3DOptionsT(VALID, 1, 2, 1, NONE, 2, 1, 1)),
    ):
        yield moves("CONV_3D_TRANSPOSE", shape, filters, volume, fixed(3), options=options)
    for scheme, window in ((1, 2), (2, 3)):
        options = np.array([scheme, 2, 2], "<i4").tobytes()
        size = 2 * 6 + window - 2
        operands = fed(1, 6, 6, 4), fixed(5, window, window, 4), fixed(5)
        # Only LiteRT's XNNPACK delegate has this one, and it takes the output's shape from the file.
        details = {"options": options, "gives": Operand((1, size, size, 5)), "kernels": "AUTO"}
        yield moves("Convolution2DTransposeBias", *operands, **details).only("float32")


def products():
    connected = schema.FullyConnectedOptionsT
    yield computes("FULLY_CONNECTED", fed(2, 3, 4), weights(5, 12), bias(5), options=connected(RELU), gives=span(6))
    operands = fed(2, 3, 8), weights(5, 8, axis=0), None
    yield computes("FULLY_CONNECTED", *operands, options=connected(keepNumDims=True), gives=span(6))
    yield moves("FULLY_CONNECTED", fed(3, 8), fed(5, 8), fed(5), options=connected()).only("float32")
    operands, into = (fed(3, 8), weights(5, 8), bias(5)), Operand(low=-6, high=6, type="qint16")
    yield computes("FULLY_CONNECTED", *operands, options=connected(), gives=into).only("quint8")
    for left, right in ((False, False), (True, False), (False, True), (True, True)):
        x, y = fed(2, 1, *(3, 6)[:: -1 if left else 1]), fed(3, *(6, 5)[:: -1 if right else 1])
        yield computes(
            "BATCH_MATMUL", x, y, options=schema.BatchMatMulOptionsT(left, right), gives=span(25), needs=SIGNED
        )


def hybrids():
    """LiteRT rounds the float input to 8 bits on the way in, and the parser does not."""

    def hybrid(kind, *operands, options):
        return moves(kind, *operands, options=options, tolerance=0.02).only("float32")

    x = fed(2, 6, 5, 8)
    for axis in (None, 0):
        yield hybrid(
            "CONV_2D",
            x,
            weights(4, 3, 3, 8, axis=axis, type="qint8"),
            fixed(4),
            options=schema.Conv2DOptionsT(SAME, 1, 1),
        )
        yield hybrid(
            "FULLY_CONNECTED",
            x,
            weights(6, 40, axis=axis, type="qint8"),
            fixed(6),
            options=schema.FullyConnectedOptionsT(RELU),
        )
    options = schema.DepthwiseConv2DOptionsT(SAME, 1, 1, 1)
    yield hybrid("DEPTHWISE_CONV_2D", x, weights(1, 3, 3, 8, axis=3, type="qint8"), fixed(8), options=options)
    options = schema.TransposeConvOptionsT(SAME, 2, 2)
    yield hybrid("TRANSPOSE_CONV", [2, 12, 10, 4], weights(4, 3, 3, 8, axis=0, type="qint8"), x, options=options)
    yield hybrid("BATCH_MATMUL", fed(6, 8), weights(8, 4, type="qint8"), options=schema.BatchMatMulOptionsT())


def pooling():
    for options in (schema.Pool2DOptionsT(SAME, 2, 1, 3, 2, RELU6), schema.Pool2DOptionsT(VALID, 1, 2, 2, 3)):
        yield computes("AVERAGE_POOL_2D", fed(2, 7, 6, 3), options=options)
        yield computes("MAX_POOL_2D", fed(2, 7, 6, 3), options=options, steps=0, fine_steps=0)
        yield moves("L2_POOL_2D", fed(2, 7, 6, 3), options=options)


def reductions():
    for axes, keep_dims in (([1, 2], True), ([-1, 0, 0], False)):
        x, options = fed(2, 3, 4, 3), schema.ReducerOptionsT(keep_dims)
        yield computes("MEAN", x, axes, options=options, gives=span(2))
        yield computes("SUM", x, axes, options=options, gives=span(15))
        for kind in ("REDUCE_MAX", "REDUCE_MIN"):
            yield moves(kind, x, axes, options=options, needs=STORED)
    options = schema.ReducerOptionsT()
    yield computes("REDUCE_PROD", fed(9, 3, low=-2, high=2), [1], options=options, gives=span(8), needs=SIGNED)
    for kind in ("REDUCE_ANY", "REDUCE_ALL"):
        yield moves(kind, fed(9, 2), [1], options=options).only("bool")
    yield moves(
        "ARG_MAX", fed(3, 7, 2), 1, options=schema.ArgMaxOptionsT(schema.TensorType.INT64), gives="int64", needs=STORED
    )
    yield moves(
        "ARG_MIN", fed(3, 7), [-1], options=schema.ArgMinOptionsT(schema.TensorType.INT32), gives="int32", needs=STORED
    )
    yield moves("TOPK_V2", fed(2, 3, 19), 4, gives=[None, "int32"], needs=STORED)
    yield moves("TOPK_V2", fed(19), 19, gives=[None, "int16"]).only("float32")
    for exclusive, reverse, axis in ((False, False, 1), (True, True, -1), (True, False, 0)):
        yield moves("CUMSUM", fed(3, 4, 5), axis, options=schema.CumsumOptionsT(exclusive, reverse))
    yield computes("SOFTMAX", fed(2, 3, 7), options=schema.SoftmaxOptionsT(0.7), gives=unit_range(0), fine_steps=32)
    yield computes(
        "SOFTMAX",
        fed(3, 7),
        options=schema.SoftmaxOptionsT(1),
        gives=quantized(np.int16, 2**-16, -(2**15)),
        fine_steps=32,
    ).only("qint8")
    yield computes("LOG_SOFTMAX", fed(2, 3, 7), gives=log_range, needs=BYTES)
    yield computes("L2_NORMALIZATION", fed(2, 3, 7), options=schema.L2NormOptionsT(), gives=unit_range(-1), needs=BYTES)
    for radius, beta in ((2, 0.5), (9, 0.75)):
        options = schema.LocalResponseNormalizationOptionsT(radius, 1.5, 0.3, beta)
        yield moves("LOCAL_RESPONSE_NORMALIZATION", fed(1, 2, 3, 7), options=options)


def shapes():
    yield moves("RESHAPE", fed(2, 3, 4), [4, -1], needs=STORED)
    yield moves("RESHAPE", fed(2, 3, 4), options=schema.ReshapeOptionsT([-1, 2, 2])).only("float32")
    yield moves("RESHAPE", fed(1, 1), options=schema.ReshapeOptionsT([0])).only("float32")
    yield moves("SQUEEZE", fed(1, 3, 1, 2), options=schema.SqueezeOptionsT([-2]), needs=STORED)
    yield moves("SQUEEZE", fed(1, 3, 1, 2), options=schema.SqueezeOptionsT()).only("float32")
    yield moves("EXPAND_DIMS", fed(3, 2), -2, needs=STORED)
    for name in ("int32", "int64"):
        yield moves(
            "SHAPE", fed(3, 0, 2), options=schema.ShapeOptionsT(getattr(schema.TensorType, name.upper())), gives=name
        )
    yield moves("RANK", fed(3, 2), gives="int32")
    yield moves("BROADCAST_ARGS", exactly([3, 1, 2]), exactly([4, 1]), needs=("int32", "int64"))
    yield moves("BROADCAST_TO", fed(3, 1), [2, 3, 4], needs=STORED)
    yield moves("FILL", [2, 3], fed())
    yield moves("ZEROS_LIKE", fed(2, 3))
    yield moves("RANGE", exactly(9), exactly(-4), exactly(-3), needs=("float32", "int32", "int64"))
    yield moves("RANGE", 0.5, 2.0, 0.1).only("float32")


def movements():
    joining = schema.ConcatenationOptionsT
    yield moves("CONCATENATION", fed(2, 3, 2), fixed(2, 1, 2), fed(2, 4, 2), options=joining(-2), needs=STORED)
    yield computes("CONCATENATION", fed(2, 3), fed(2, 9, low=-1), options=joining(1), gives=span(4)).only("quint8")
    yield moves("CONCATENATION", fed(0, 3), fed(2, 3), options=joining(0)).only("float32")
    yield moves("PACK", fed(2, 3), fed(2, 3), fixed(2, 3), options=schema.PackOptionsT(3, -2), needs=STORED)
    yield moves("TRANSPOSE", fed(2, 3, 1, 4, 2), [3, 0, 4, 2, 1], needs=STORED)
    yield moves("TILE", fed(2, 1, 3), [2, 3, 2], needs=STORED)
    yield moves("PAD", fed(2, 3, 4), [[0, 1], [2, 0], [1, 3]], needs=STORED)
    yield moves("PADV2", fed(2, 3), np.array([[1, 1], [2, 0]], np.int64), fixed(1), needs=STORED)
    yield moves("PADV2", fed(2, 3), [[1, 1], [2, 0]], fed()).only("float32", "qint8")
    yield moves("DILATE", fed(2, 3, 4), [1, 3, 2], fixed())
    yield moves("STABLEHLO_PAD", fed(3, 4), fed(), options=schema.StablehloPadOptionsT([1, -2], [-1, 3], [2, 0]))
    for mode in range(2):
        yield moves("MIRROR_PAD", fed(3, 4), [[2, 1], [0, 3]], options=schema.MirrorPadOptionsT(mode), needs=STORED)
    yield moves("SPACE_TO_DEPTH", fed(2, 4, 6, 3), options=schema.SpaceToDepthOptionsT(2), needs=STORED)
    yield moves("DEPTH_TO_SPACE", fed(2, 2, 3, 8), options=schema.DepthToSpaceOptionsT(2), needs=STORED)
    yield moves("SPACE_TO_BATCH_ND", fed(2, 5, 4, 2), [2, 3], [[1, 0], [1, 1]], needs=STORED)
    yield moves("SPACE_TO_BATCH_ND", fed(2, 5, 2), [3], [[0, 1]]).only("float32")
    yield moves("BATCH_TO_SPACE_ND", fed(12, 3, 2, 2), [2, 3], [[1, 0], [1, 1]], needs=STORED)
    yield moves("BATCH_TO_SPACE_ND", fed(6, 2, 2), [3], [[0, 1]]).only("float32")
    for size, corners, centres in (([7, 9], False, False), ([9, 3], True, False), ([3, 11], False, True)):
        x, flags = fed(2, 4, 5, 3), {"alignCorners": corners, "halfPixelCenters": centres}
        # LiteRT blends int16 by weights of 10 bits.
        yield computes("RESIZE_BILINEAR", x, size, options=schema.ResizeBilinearOptionsT(**flags), fine_steps=512)
        yield moves(
            "RESIZE_NEAREST_NEIGHBOR", x, size, options=schema.ResizeNearestNeighborOptionsT(**flags), needs=BYTES
        )
    yield moves("RESIZE_BILINEAR", fed(1, 4, 5, 3), [7, 9], options=schema.ResizeBilinearOptionsT(), steps=1).only(
        "uint8", "int8"
    )


def slices():
    x, masks = fed(4, 5, 6), schema.StridedSliceOptionsT
    yield moves("SPLIT", -1, x, options=schema.SplitOptionsT(3), gives=[None] * 3, needs=STORED)
    yield moves("SPLIT_V", x, [1, -1, 2], 1, options=schema.SplitVOptionsT(3), gives=[None] * 3, needs=STORED)
    yield moves("UNPACK", fed(4, 2, 3), options=schema.UnpackOptionsT(2, -2), gives=[None] * 2, needs=STORED)
    yield moves("REVERSE_V2", x, [1, 2], needs=STORED)
    yield moves("SLICE", x, [1, 0, 2], [2, -1, 3], needs=STORED)
    yield moves("SLICE", x, indices(3, below=3), [2, 1, 3]).only("float32", "qint8")
    yield moves("STRIDED_SLICE", x, [1, -1, 0], [9, -9, 5], [1, -2, 3], options=masks(), needs=STORED)
    for begin, end, strides, options in (
        ([2, 1, 3], [3, 2, 0], [1, 1, -1], masks(beginMask=1, endMask=6)),
        ([-1, 1], [0, 4], [1, 2], masks(shrinkAxisMask=1)),
        ([0, 0, 1], [0, 0, 4], [1, 1, 1], masks(newAxisMask=1, ellipsisMask=2)),
        ([1, 0, 2], [3, 0, 3], [1, 1, 1], masks(newAxisMask=2, shrinkAxisMask=4)),
        ([1, 2, 1], [2, 2, 4], [1, 1, 2], masks(offset=True)),
        ([3, 0, 0], [1, 5, 6], [1, 1, 1], masks()),
        (indices(3, below=4), [0, 0, 0], [1, 1, 1], masks(beginMask=5, endMask=5, shrinkAxisMask=2)),
    ):
        yield moves("STRIDED_SLICE", x, begin, end, strides, options=options).only("float32")
    yield moves("DYNAMIC_UPDATE_SLICE", x, fed(2, 5, 1), indices(3, low=-2, below=8))


def lookups():
    x = fed(4, 5, 3)
    yield moves("GATHER", x, indices(2, 3, below=5), options=schema.GatherOptionsT(1), needs=STORED)
    for name in ("int16", "int64"):
        yield moves("GATHER", x, indices(4, 2, below=3, type=name), options=schema.GatherOptionsT(-1, 1)).only(
            "float32"
        )
    yield moves("GATHER", x, 2, options=schema.GatherOptionsT(0)).only("float32")
    yield moves("GATHER_ND", x, indices(2, 3, 2, below=4), needs=STORED)
    windows = schema.StablehloGatherOptionsT([1, 3], [0], [1, 0], 1, [1, 2, 3])
    yield moves("STABLEHLO_GATHER", x, indices(3, 2, 6, below=7), options=windows, gives=Operand((3, 2, 6, 3)))
    rows = schema.StablehloGatherOptionsT([0, 2], [1], [1], 1, [4, 1, 2])
    yield moves(
        "STABLEHLO_GATHER", x, indices(6, 1, below=5, type="int64"), options=rows, gives=Operand((4, 6, 2))
    ).only("float32")
    yield moves("EMBEDDING_LOOKUP", indices(6, below=4), fixed(4, 5, 3))
    for axis in (None, 0):
        yield moves("EMBEDDING_LOOKUP", indices(6, below=4), weights(4, 8, axis=axis, type="qint8")).only("float32")
    for axis in (-1, 1):
        yield moves("ONE_HOT", indices(2, 3, low=-1, below=6), 5, fed(), fixed(), options=schema.OneHotOptionsT(axis))
    for time, batch in ((1, 0), (0, 2)):
        yield moves(
            "REVERSE_SEQUENCE", x, indices(x.shape[batch], below=5), options=schema.ReverseSequenceOptionsT(time, batch)
        )
    known = (*STORED, *NARROW, "int64", "qint16")  # LiteRT takes any other type for float32.
    yield moves("MATRIX_DIAG", fed(2, 3)).only(*known)
    yield moves("MATRIX_SET_DIAG", fed(2, 3, 4), fed(2, 3)).only(*known)
    yield moves("SCATTER_ND", indices(4, 2, below=3), fed(4, 2), [3, 4, 2])
    yield moves(
        "SPARSE_TO_DENSE", [[0, 1], [2, 0], [2, 3]], [3, 4], fed(3), fed(), options=schema.SparseToDenseOptionsT()
    )
    yield moves("SPARSE_TO_DENSE", indices(2, below=7), [7], fed(), fed(), options=schema.SparseToDenseOptionsT()).only(
        "float32"
    )
    yield moves("SEGMENT_SUM", x, [0, 0, 1, 2], needs=("float32", "int32"))
    for name in ("SUM", "PROD", "MAX", "MIN"):
        yield moves(f"UNSORTED_SEGMENT_{name}", x, indices(4, low=-1, below=3), 4, needs=("float32", "int32"))


def lstm_weights(features, units, outputs, *, coupled=False, peephole=False, matrix=weights):
    """The 17 inputs that follow the data. Outputs that differ from the units are projected."""

    def gates(operand, count=4):
        return [None if coupled else operand, *[operand] * (count - 1)]

    peepholes = gates(matrix(units), 3) if peephole else [None] * 3
    projection = [matrix(outputs, units), fixed(outputs)] if outputs != units else [None] * 2
    return [
        *gates(matrix(units, features)),
        *gates(matrix(units, outputs)),
        *peepholes,
        *gates(fixed(units)),
        *projection,
    ]


def bytes_for_floats(*shape):
    return weights(*shape, type="qint8")


def lstms():
    whole, both = schema.UnidirectionalSequenceLSTMOptionsT, schema.BidirectionalSequenceLSTMOptionsT
    states, norms = (state(2, 3), state(2, 5)), [fixed(5)] * 4
    rich = lstm_weights(4, 5, 3, peephole=True)
    yield moves(
        "LSTM", fed(2, 4), *rich, *states, *norms, options=schema.LSTMOptionsT(TANH, 1.5, 2.5), tolerance=1e-4
    ).only("float32")
    plain = lstm_weights(4, 5, 5, coupled=True), (state(2, 5), state(2, 5))
    yield moves("LSTM", fed(2, 4), *plain[0], *plain[1], options=schema.LSTMOptionsT(RELU6)).only("float32")
    for time_major, x in ((False, fed(2, 3, 4)), (True, fed(3, 2, 4))):
        yield moves("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *rich, *states, options=whole(TANH, timeMajor=time_major)).only(
            "float32"
        )
    operands = fed(2, 3, 4), *lstm_weights(4, 5, 3, matrix=bytes_for_floats), *states
    yield moves("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options=whole(TANH), tolerance=0.02).only("float32")

    operands = fed(3, 2, 4), *rich, *rich, *states, *states
    yield moves("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, *[None] * 9, options=both(TANH, mergeOutputs=True)).only(
        "float32"
    )
    for auxiliary in ([fed(3, 2, 4), *[weights(5, 4)] * 8], [fed(3, 2, 4), *[None] * 8]):
        yield moves("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, *auxiliary, options=both(TANH), gives=[None] * 2).only(
            "float32"
        )

    hidden, cell = quantized(np.int8, 1 / 128, 3), quantized(np.int16, 2**-11)
    counts = fixed(5, low=-4000, high=4000, type="int32")
    integers = *[weights(5, 4)] * 4, *[weights(5, 5)] * 4, *[None] * 3, *[counts] * 4, None, None
    operands = *integers, state(2, 5, type=hidden), state(2, 5, type=cell), *[None] * 4
    details = {"gives": hidden, "intermediates": (*[quantized(np.int16, 2**-12)] * 4, hidden), "steps": 2}
    yield moves("UNIDIRECTIONAL_SEQUENCE_LSTM", fed(2, 3, 4), *operands, options=whole(TANH), **details).only("qint8")
    yield moves("LSTM", fed(2, 4), *operands, options=schema.LSTMOptionsT(TANH), **details).only("qint8")

    basic = schema.LSTMOptionsT(TANH, kernelType=schema.LSTMKernelType.BASIC)
    operands = fed(2, 4), fed(2, 3), weights(12, 7), fixed(12), fed(2, 3)
    yield moves("LSTM", *operands, options=basic, gives=[None] * 4).only("float32")


def recurrences():
    cell = weights(5, 4), weights(5, 5), fixed(5), state(2, 5)
    hybrid = bytes_for_floats(5, 4), bytes_for_floats(5, 5), *cell[2:]
    yield moves("RNN", fed(2, 4), *cell, options=schema.RNNOptionsT(TANH)).only("float32")
    yield moves("RNN", fed(2, 4), *hybrid, options=schema.RNNOptionsT(RELU), tolerance=0.02).only("float32")
    for time_major, x in ((False, fed(2, 3, 4)), (True, fed(3, 2, 4))):
        yield moves("UNIDIRECTIONAL_SEQUENCE_RNN", x, *cell, options=schema.SequenceRNNOptionsT(time_major, RELU)).only(
            "float32"
        )
        options = schema.BidirectionalSequenceRNNOptionsT(time_major, TANH, mergeOutputs=time_major)
        auxiliary = [None] * 3 if time_major else [x, weights(5, 4), weights(5, 4)]
        gives = [None] * (2 - time_major)
        yield moves("BIDIRECTIONAL_SEQUENCE_RNN", x, *cell, *cell, *auxiliary, options=options, gives=gives).only(
            "float32"
        )
    x, options = fed(2, 4), schema.SVDFOptionsT(2, RELU)
    yield moves("SVDF", x, weights(6, 4), weights(6, 3), fixed(3), state(2, 18), options=options).only("float32")
    operands = x, bytes_for_floats(6, 4), bytes_for_floats(6, 3), None, state(2, 18)
    yield moves("SVDF", *operands, options=options, tolerance=0.02).only("float32")
    over_time, memory = fixed(6, 3, low=-0.5, high=0.5, type="qint16"), state(2, 18, low=-5, high=5, type="qint16")
    operands = x, weights(6, 4), over_time, fixed(3, low=-1e8, high=1e8, type="int32"), memory
    yield computes("SVDF", *operands, options=options).only("qint8")


def detections():
    for regular in (False, True):
        options = {"max_detections": 4, "max_classes_per_detection": 1, "num_classes": 3, "use_regular_nms": regular}
        options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.4, "detections_per_class": 2}
        options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
        scores = exactly(np.random.default_rng(0).permutation(80).reshape(1, 20, 4) / 80, "input", low=0, high=1)
        operands = fed(1, 20, 4), scores, fixed(20, 4, low=0.1, high=0.9)
        details = {"options": flexbuffers.Dumps(options), "gives": ["float32"] * 4}
        yield moves("TFLite_Detection_PostProcess", *operands, **details).only("float32", "quint8")


FAMILIES = (
    arithmetic,
    functions,
    logic,
    conversions,
    convolutions,
    products,
    hybrids,
    pooling,
    reductions,
    shapes,
    movements,
    slices,
    lookups,
    lstms,
    recurrences,
    detections,
)
CASES = [case for family in FAMILIES for case in family()]
