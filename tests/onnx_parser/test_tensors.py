"""Arithmetic, reductions, products and data movement, against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from support.onnx_models import case, fed, microsoft, weights

X, UNIT, POSITIVE = fed(2, 3, 4), fed(2, 3, 4, within=(-0.9, 0.9)), fed(2, 3, 4, within=(1.1, 3))
WHOLE, FLAGS, BYTES = fed(2, 3, 4, dtype=np.int32), fed(2, 3, 4, dtype=np.bool_), fed(3, 4, dtype=np.uint8)
EMPTY, SCALAR = fed(2, 0, 4), fed()
LARGEST, SMALLEST = 2**63 - 1, -(2**63)


def indices(*shape, size):
    return fed(*shape, dtype=np.int64, within=(-size, size - 1))


ELEMENTWISE = [
    case("Scale", X, opset=8, scale=1.5),
    *(
        case(kind, X)
        for kind in [
            "Abs",
            "Neg",
            "Sign",
            "Floor",
            "Ceil",
            "Round",
            "Exp",
            "Erf",
            "Sin",
            "Cos",
            "Atan",
            "Sinh",
            "Cosh",
            "Asinh",
            "Identity",
        ]
    ),
    *(case(kind, UNIT) for kind in ("Tan", "Asin", "Acos", "Atanh")),
    *(case(kind, POSITIVE) for kind in ("Sqrt", "Log", "Acosh", "Reciprocal")),
    *(
        case(kind, X)
        for kind in [
            "Relu",
            "Sigmoid",
            "Tanh",
            "Softplus",
            "Softsign",
            "HardSwish",
            "HardSigmoid",
            "Selu",
            "Mish",
            "Shrink",
        ]
    ),
    *(case(kind, X, alpha=0.3) for kind in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu")),
    *(case("Gelu", X, approximate=form) for form in ("none", "tanh")),
    case("Swish", X, opset=24, alpha=1.5),
    case("Relu", WHOLE),
    case("Clip", X, opset=7, min=-0.5),
    case("Clip", X, None, 0.5),
    case("Clip", X, 1.0, -1.0),
    case("Clip", X, fed(within=(-1, 0)), fed(within=(0, 1))),
    case("Clip", WHOLE, np.int32(0), np.int32(50)),
    *(
        case(kind, X, fed(3, 1))
        for kind in ["Add", "Sub", "Mul", "Div", "PRelu", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]
    ),
    *(
        case(kind, WHOLE, np.int32(-7))
        for kind in ("Add", "Mul", "Div", "Mod", "Equal", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
    ),
    *(case(kind, X, fed(4), SCALAR) for kind in ("Sum", "Mean", "Max", "Min")),
    *(case(kind, FLAGS, fed(4, dtype=np.bool_)) for kind in ("And", "Or", "Xor")),
    *(case("BitShift", BYTES, np.uint8(3), direction=way) for way in ("LEFT", "RIGHT")),
    case("Add", EMPTY, SCALAR),
    case("Mod", X, POSITIVE, fmod=1),
    case("Not", FLAGS),
    case("BitwiseNot", BYTES),
    case("Pow", POSITIVE, X),
    case("Pow", X, 3),
    case("Pow", fed(5, dtype=np.int64, within=(0, 9)), 2.0),
    case("Where", FLAGS, X, SCALAR),
    *(
        case("Cast", x, to=to)
        for x, to in product((X, WHOLE, FLAGS), (TensorProto.BOOL, TensorProto.INT64, TensorProto.FLOAT16))
    ),
    case("CastLike", WHOLE, X),
    case("IsNaN", [np.nan, np.inf, 1.0]),
    *(
        case("IsInf", [np.nan, np.inf, -np.inf, 1.0], detect_negative=a, detect_positive=b)
        for a, b in product((0, 1), (0, 1))
    ),
    case("Dropout", X, 0.5, outputs=2),
    case("Dropout", X, opset=7, ratio=0.3),
    *(microsoft(kind, X, weights(4)) for kind in ("BiasGelu", "FastGelu")),
    *(microsoft(kind, X) for kind in ("Gelu", "QuickGelu")),
]

REDUCE = ("Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
REDUCTIONS = [
    *(case(f"Reduce{kind}", POSITIVE, [0, -1], keepdims=0) for kind in REDUCE),
    *(case(f"Reduce{kind}", POSITIVE, opset=11, axes=[1]) for kind in REDUCE),
    *(case(f"Reduce{kind}", WHOLE) for kind in ("Sum", "Max", "L1")),
    case("ReduceSum", X, noop_with_empty_axes=1),
    case("ReduceSum", EMPTY, [1]),
    *(
        case(kind, fed(9, 9, dtype=np.int32, within=(0, 3)), axis=-1, select_last_index=last, keepdims=last)
        for kind, last in product(("ArgMax", "ArgMin"), (0, 1))
    ),
    *(
        case(kind, X, opset=opset, **axis)
        for kind, opset, axis in product(("Softmax", "LogSoftmax", "Hardmax"), (11, 13), ({}, {"axis": 1}))
    ),
    *(case("CumSum", X, 1, exclusive=a, reverse=b) for a, b in product((0, 1), (0, 1))),
    case("TopK", X, [2], outputs=2, axis=1, largest=0),
    case("TopK", X, opset=9, outputs=2, k=3),
]

NORMALIZATIONS = [
    *(
        case("BatchNormalization", x, *[weights(3)] * 3, weights(3, within=(0.1, 2)), epsilon=0.01)
        for x in (X, fed(2, 3))
    ),
    case("BatchNormalization", X, *[weights(3, 4)] * 3, weights(3, 4, within=(0.1, 2)), opset=7, spatial=0),
    case("LayerNormalization", X, weights(4)),
    case("LayerNormalization", X, weights(3, 4), weights(3, 4), axis=1, outputs=3),
    case("LayerNormalization", X, fed(2, 1, 4), fed(2, 1, 4)),
    case("RMSNormalization", X, weights(4), opset=23),
    case("InstanceNormalization", X, weights(3), weights(3)),
    case("GroupNormalization", fed(2, 6, 4), weights(6), weights(6), num_groups=2, tolerance=1e-4),
    case("MeanVarianceNormalization", X, axes=[0, 2]),
    *(case("LpNormalization", X, p=p, axis=1) for p in (1, 2)),
    case("LRN", fed(1, 6, 3, 3), size=3, alpha=0.5, beta=0.6, bias=2.0),
    microsoft("SkipLayerNormalization", X, X, weights(4), weights(4), weights(4)),
    microsoft("SkipSimplifiedLayerNormalization", X, X, weights(4)),
]

SHAPES_OF_PRODUCTS = (
    ((4,), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (4, 5)),
    ((2, 1, 3, 4), (5, 4, 2)),
)
PRODUCTS = [
    *(case("MatMul", fed(*a), second(*b)) for (a, b), second in product(SHAPES_OF_PRODUCTS, (fed, weights))),
    case("MatMul", WHOLE, weights(4, 2, dtype=np.int32)),
    case("Gemm", fed(3, 4), weights(5, 4), weights(5), transB=1, opset=7),
    case("Gemm", fed(4, 3), fed(4, 5), fed(3, 1), transA=1, alpha=0.5, beta=2.0),
    case("Det", fed(2, 5, 5), tolerance=1e-4),
    case("Einsum", X, fed(2, 4, 5), equation="bij, bjk -> bki"),
    case("Einsum", X, weights(4, 5), fed(5, 3), equation="...ij,jk,ki->..."),
    case("Einsum", fed(3, 2, 3), equation="iji->ji"),
    case("Einsum", fed(3), fed(4), equation="j,i"),
    case("Einsum", fed(2, 1, 4), fed(1, 3, 4), equation="...i,...i->...i"),
    microsoft("FusedGemm", fed(3, 4), weights(4, 5), weights(5), activation="LeakyRelu", activation_alpha=0.2),
    microsoft("FusedMatMul", fed(3, 2, 4), fed(2, 5, 4), transBatchA=1, transB=1, alpha=0.5),
]

MOVEMENT = [
    case("DynamicSlice", X, [1], [3], [2], opset=9),
    microsoft("Trilu", X, 1, upper=0),
    microsoft("GatherND", X, [[1, 2], [0, 1]]),
    case("Reshape", X, [0, -1, 2]),
    case("Reshape", EMPTY, [0, 8], allowzero=1),
    case("Reshape", fed(1, 1), np.zeros(0, np.int64)),
    *(case("Flatten", X, axis=axis) for axis in (0, -1, 3)),
    case("Squeeze", fed(1, 3, 1)),
    case("Squeeze", fed(1, 3, 1), opset=11, axes=[-1]),
    case("Unsqueeze", X, [-1, 1]),
    case("Unsqueeze", SCALAR, opset=7, axes=[0]),
    case("Shape", X, start=-2),
    case("Size", X),
    case("Transpose", X),
    case("Transpose", X, perm=[1, 2, 0]),
    case("Concat", X, EMPTY, X, axis=-2),
    case("Split", fed(2, 7), outputs=3, axis=1, num_outputs=3),
    case("Split", X, [1, 3], outputs=2, axis=2),
    case("Split", X, opset=7, outputs=2),
    case("Slice", X, opset=9, starts=[1, -3], ends=[LARGEST, -1], axes=[0, 2]),
    case("Slice", X, [-1, 9], [SMALLEST, 0], [2, 1], [-2, -1]),
    case("Slice", X, [-9], [SMALLEST], [2], [-1]),
    case("Slice", X, [2], [1], [1]),
    *(case("Pad", X, [0, 1, 2, 0, 2, 1], mode=mode) for mode in ("constant", "reflect", "edge", "wrap")),
    case("Pad", X, [2, -1], 1.5, [-1]),
    case("Pad", X, [0, 1, 0, 1, 0, 1], SCALAR),
    case("Pad", X, opset=7, pads=[0, 1, 0, 1, 0, 1], value=2.0),
    case("CenterCropPad", X, [5, 2], axes=[1, 2]),
    case("Expand", fed(3, 1), [2, 1, 4]),
    case("Tile", X, [2, 1, 3]),
    *(case("DepthToSpace", fed(1, 8, 2, 3), blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    case("SpaceToDepth", fed(1, 3, 4, 6), blocksize=2),
    case("Trilu", X),
    case("Trilu", X, indices(size=2), upper=0),
]

INDEXING = [
    case("Gather", X, indices(2, 5, size=3), axis=1),
    *(case("Gather", X, index, axis=-1) for index in (-1, [2], np.zeros(0, np.int64))),
    case("GatherElements", X, indices(2, 5, 3, size=3), axis=1),
    case("GatherND", X, indices(2, 5, 2, size=3), batch_dims=1),
    *(case("ScatterND", X, [[0, 1], [1, 2], [0, 1]], fed(3, 4), reduction=way) for way in ("add", "mul", "max", "min")),
    case("ScatterElements", X, indices(2, 1, 4, size=3), fed(2, 1, 4), axis=1),
    case("Scatter", fed(3, 3), [[1, 0, 2]], fed(1, 3), opset=9),
    case("TensorScatter", fed(2, 2, 5, 3), fed(2, 2, 2, 3), [4, 1], opset=24, mode="circular"),
    case("OneHot", indices(2, 3, size=6), 4, [0.5, 2.0], axis=1),
    case("ReverseSequence", X, fed(2, dtype=np.int64, within=(1, 3)), batch_axis=0, time_axis=1),
    case("Compress", X, [True, False, True], axis=1),
    case("NonZero", [[0, 1], [2, 0]]),
]

CONSTANTS = [
    case("Constant", value_ints=[1, 2]),
    case("Constant", value_float=1.5),
    case("ConstantOfShape", [2, 3], value=numpy_helper.from_array(np.array([7], np.int32))),
    case("Range", 10, -3, -4),
    case("Range", 0.5, 2.0, 0.25),
    microsoft("Range", 2, 6),
    case("EyeLike", fed(3, 4), k=1),
    *(
        case(f"{kind}Window", 9, periodic=periodic)
        for kind, periodic in product(("Hann", "Hamming", "Blackman"), (0, 1))
    ),
    case("MelWeightMatrix", 12, 128, 16000, 20.0, 7000.0),
]

SPECTRAL = [
    case("DFT", fed(2, 6, 1), opset=17, onesided=1),
    case("DFT", fed(2, 6, 3, 2), 8, 1, inverse=1),
    *(case("DFT", fed(2, 5, 2), length, inverse=1, onesided=1) for length in (8, 9)),
    case("STFT", fed(2, 40, 1), 4, weights(16)),
]


@pytest.mark.parametrize(
    "example",
    [*ELEMENTWISE, *REDUCTIONS, *NORMALIZATIONS, *PRODUCTS, *MOVEMENT, *INDEXING, *CONSTANTS, *SPECTRAL],
    ids=str,
)
def test_matches_onnx_runtime(example, rng, tmp_path, backend):
    example.check(rng, tmp_path, backend)
