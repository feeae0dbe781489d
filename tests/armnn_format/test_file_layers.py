"""The forms of Arm NN's layers that we never write: held to 20.08 where it has them, and otherwise to NumPy."""

import numpy as np
import pytest

import armnn
from armnn.core.graph import Tensor
from armnn.core.tensor import Quantization
from armnn.parsers.armnn.operation import READERS
from armnn.schemas.generated import ENUMS
from armnn.serializer.tensors import constant_table
from support.armnn_cases import ENCODINGS, Maker, lstm_parameters, lstm_shapes
from support.armnn_files import assert_agree, one_layer_file, random_arguments, run_on_arm_nn
from support.graphs import assert_same, constant, kinds, quantized, random_constant, run, variable

NCHW = {"dataLayout": "NCHW"}
WINDOW = {"padLeft": 1, "padTop": 2, "padBottom": 1, "strideX": 2, "strideY": 1, **NCHW}
POOL = {"poolWidth": 2, "poolHeight": 3, **WINDOW}
IMAGE = (1, 4, 5, 6)


def views(*rows):
    return [{"data": row} for row in rows]


def origins(*rows):
    return {"concatAxis": 1, "numViews": len(rows), "numDimensions": len(rows[0]), "viewOrigins": views(*rows)}


def weights(m, *shape, channels):
    if m.encoding.dtype.kind == "f":
        return {"weights": m.fixed(*shape), "biases": m.fixed(channels)}
    small = quantized(m.encoding.dtype, 2**-9, m.encoding.quantization.zero_points[0])
    bias = random_constant(m.rng, (channels,), quantized(np.int32, 2**-9 * m.encoding.quantization.scales[0]))
    return {"weights": random_constant(m.rng, shape, small), "biases": bias}


def statistics(m):
    return {name: m.fixed(4) for name in ("mean", "variance", "beta", "gamma")}


# Each is: table, input shapes, output shapes, descriptor, and maybe a function that makes its inline tensors.
OLD_FORMS = {
    "convolution": (
        "Convolution2d",
        [IMAGE],
        [(1, 3, 6, 3)],
        {**WINDOW, "biasEnabled": True},
        lambda m: weights(m, 3, 4, 3, 2, channels=3),
    ),
    "depthwise": (
        "DepthwiseConvolution2d",
        [IMAGE],
        [(1, 8, 6, 3)],
        {**WINDOW, "biasEnabled": True},
        lambda m: weights(m, 2, 4, 3, 2, channels=8),
    ),
    "transposed": (
        "TransposeConvolution2d",
        [IMAGE],
        [(1, 3, 4, 11)],
        {**WINDOW, "biasEnabled": True},
        lambda m: weights(m, 3, 4, 3, 2, channels=3),
    ),
    "weights by input": (
        "FullyConnected",
        [(2, 1, 2, 3)],
        [(2, 4)],
        {"biasEnabled": True},
        lambda m: weights(m, 6, 4, channels=4),
    ),
    "max pooling": ("Pooling2d", [IMAGE], [(1, 4, 6, 3)], POOL),
    "rounding up": (
        "Pooling2d",
        [IMAGE],
        [(1, 4, 6, 4)],
        {**POOL, "poolType": "Average", "outputShapeRounding": "Ceiling"},
    ),
    "padding excluded": (
        "Pooling2d",
        [IMAGE],
        [(1, 4, 6, 3)],
        {**POOL, "poolType": "Average", "paddingMethod": "Exclude"},
    ),
    "last window dropped": ("Pooling2d", [IMAGE], [(1, 4, 6, 4)], {**POOL, "poolType": "Average", "padRight": 3}),
    "global pooling": (
        "Pooling2d",
        [IMAGE],
        [(1, 4, 1, 1)],
        {"poolType": "Average", "poolWidth": 6, "poolHeight": 5, **NCHW},
    ),
    "resize": ("Resize", [IMAGE], [(1, 4, 7, 3)], {"targetHeight": 7, "targetWidth": 3, **NCHW}),
    "resize bilinear": ("ResizeBilinear", [IMAGE], [(1, 4, 7, 3)], {"targetHeight": 7, "targetWidth": 3, **NCHW}),
    "batch normalization": ("BatchNormalization", [IMAGE], [IMAGE], {"eps": 8, **NCHW}, statistics),
    "L2 normalization": ("L2Normalization", [IMAGE], [IMAGE], {}),
    "local response": ("Normalization", [IMAGE], [IMAGE], {"normSize": 2, "alpha": 0.5, "beta": 0.75, "k": 1}),
    "space to depth": ("SpaceToDepth", [(1, 3, 4, 6)], [(1, 12, 2, 3)], {"blockSize": 2, **NCHW}),
    "depth to space": ("DepthToSpace", [(1, 8, 2, 3)], [(1, 2, 4, 6)], {"blockSize": 2, **NCHW}),
    "space to batch": (
        "SpaceToBatchNd",
        [IMAGE],
        [(6, 4, 3, 3)],
        {"blockShape": (2, 3), "padList": (1, 0, 1, 2), **NCHW},
    ),
    "batch to space": (
        "BatchToSpaceNd",
        [(6, 2, 2, 3)],
        [(1, 2, 3, 6)],
        {"blockShape": (2, 3), "crops": (1, 0, 1, 2), **NCHW},
    ),
    "permute": ("Permute", [(2, 3, 4)], [(4, 2, 3)], {"dimMappings": (1, 2, 0)}),
    "remaining size": ("Reshape", [(2, 3, 4)], [(4, 6)], {"targetShape": (4, 0xFFFFFFFF)}),
    "stack": ("Stack", [(2, 3), (2, 3)], [(2, 2, 3)], {"axis": 1, "numInputs": 2, "inputShape": (2, 3)}),
    "merger": ("Merger", [(1, 3), (2, 3)], [(3, 3)], origins((0, 0), (1, 0))),
    "splitter": (
        "Splitter",
        [(4, 5)],
        [(4, 2), (2, 3)],
        {"origins": origins((0, 0), (1, 2)), "viewSizes": views((4, 2), (2, 3))},
    ),
    "masks": (
        "StridedSlice",
        [(3, 4, 5)],
        [(4, 2)],
        {
            "begin": (-2, 2, -1),
            "end": (-1, 0, 1),
            "stride": (1, 1, -2),
            "beginMask": 2,
            "endMask": 2,
            "shrinkAxisMask": 1,
        },
    ),
    "mean of all": ("Mean", [(2, 3)], [(1,)], {"axis": ()}),
    "scaled tanh": ("Activation", [(9,)], [(9,)], {"activationFunction": "TanH", "a": 1.5, "b": 0.5}),
    "square": ("Activation", [(9,)], [(9,)], {"activationFunction": "Square"}),
    "absolute": ("Activation", [(9,)], [(9,)], {"activationFunction": "Abs"}),
}


def test_every_layer_of_the_format_has_a_reader():
    assert {*READERS, "Input", "Output", "StandIn"} == set(ENUMS["LayerType"][1])


def agree_on(path, rng):
    graph = armnn.load(path)
    arguments = random_arguments(graph, rng)
    assert_agree(graph, run(graph, arguments, "CpuRef"), run_on_arm_nn(path, graph, arguments, path.parent))


@pytest.mark.parametrize("encoding", ["float32", "float16", "uint8", "int8", "int16"])
@pytest.mark.parametrize("form", OLD_FORMS)
def test_old_forms_agree_with_arm_nn(form, encoding, rng, tmp_path):
    table, inputs, outputs, descriptor, *inline = OLD_FORMS[form]
    m = Maker(rng, ENCODINGS[encoding])
    ends = ([m.x(*shape) for shape in shapes] for shapes in (inputs, outputs))
    agree_on(one_layer_file(tmp_path, table, *ends, descriptor, **inline[0](m) if inline else {}), rng)


@pytest.mark.parametrize(
    ("table", "inputs", "output", "descriptor"),
    [
        (
            "Concat",
            [variable((2, 3), quantized(np.uint8, 0.1, 3)), variable((2, 1), quantized(np.uint8, 0.2, 100))],
            variable((2, 4), quantized(np.uint8, 0.25, 90)),
            origins((0, 0), (0, 3)),
        ),
        (
            "Equal",
            [variable((2, 9), ENCODINGS["uint8"]), variable((1, 9), ENCODINGS["uint8"])],
            variable((2, 9), bool),
            None,
        ),
        ("Greater", [variable((2, 9)), variable((1, 9))], variable((2, 9), bool), None),
        ("InstanceNormalization", [variable(IMAGE)], variable(IMAGE), {"gamma": 2, "beta": 1, "eps": 0.01, **NCHW}),
    ],
)
def test_layers_that_change_the_type_agree_with_arm_nn(table, inputs, output, descriptor, rng, tmp_path):
    agree_on(one_layer_file(tmp_path, table, inputs, [output], descriptor), rng)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def adjugate(x):
    return (np.linalg.inv(x.astype(float)) * np.linalg.det(x.astype(float))[..., None, None]).astype(np.float32)


VOLUME, KERNEL = normal(1, 2, 3, 4, 5), normal(1, 2, 1, 2, 3)
UNIT_STRIDES = {"strideX": 1, "strideY": 1, "strideZ": 1, "dataLayout": "NCDHW"}

# Each is: table, inputs, descriptor, and the result.
NEW_FORMS = {
    "transposed matrices": (
        "BatchMatMul",
        [a := normal(2, 4, 3), b := normal(5, 4)],
        {"transposeX": True, "transposeY": True},
        a.mT @ b.T,
    ),
    "matrices before channels": (
        "BatchMatMul",
        [a := normal(1, 2, 3, 4), b := normal(1, 3, 5, 4)],
        {"dataLayoutX": "NHWC", "dataLayoutY": "NHWC"},
        np.einsum("nikc,nkjc->nijc", a, b),
    ),
    "adjoint": (
        "BatchMatMul",
        [a := normal(2, 3, 3), b := normal(2, 2)[:1].repeat(3, 0)],
        {"adjointX": True},
        adjugate(a) @ b,
    ),
    "even adjoint": ("BatchMatMul", [a := normal(3, 4), b := normal(4, 4)], {"adjointY": True}, a @ adjugate(b)),
    "reverse": ("ReverseV2", [VOLUME, np.int32([-1, 2])], None, VOLUME[:, :, ::-1, :, ::-1]),
    "rank": ("Rank", [VOLUME], None, np.array(5, np.int32)),
    "shape": ("Shape", [VOLUME], None, np.int32(VOLUME.shape)),
    "scatter into zeros": (
        "ScatterNd",
        [np.int32([4]), np.int32([[3], [1], [3]]), np.float32([1, 2, 4])],
        {"m_Function": "Add", "m_InputEnabled": False},
        np.float32([0, 2, 0, 5]),
    ),
    "3-D pooling": (
        "Pooling3d",
        [VOLUME],
        {"poolDepth": 3, "poolHeight": 1, "poolWidth": 5, **UNIT_STRIDES},
        VOLUME.max((2, 4), keepdims=True),
    ),
    "3-D convolution": (
        "Convolution3d",
        [VOLUME, KERNEL],
        UNIT_STRIDES,
        sum(np.einsum("nidhw,io->nodhw", VOLUME[:, :, :, h : h + 3], KERNEL[0, h, 0]) for h in (0, 1)),
    ),
    "ellipsis and new axis": (
        "StridedSlice",
        [VOLUME],
        {"begin": (0, 0, 1), "end": (0, 0, 4), "stride": (1, 1, 2), "ellipsisMask": 1, "newAxisMask": 2},
        VOLUME[..., None, 1:4:2],
    ),
    "parts out of order": ("Concat", [a := normal(2), b := normal(3)], origins((3,), (0,)), np.concatenate([b, a])),
    "cast": ("Cast", [np.float32([1.75, -2.5])], None, np.int32([1, -2])),
    "soft ReLu": ("Activation", [a := normal(5)], {"activationFunction": "SoftReLu"}, np.log1p(np.exp(a))),
}


@pytest.mark.parametrize("is_last_constant", [False, True])
@pytest.mark.parametrize("form", NEW_FORMS)
def test_new_forms_agree_with_numpy(form, is_last_constant, tmp_path):
    table, arrays, descriptor, expected = NEW_FORMS[form]
    fed = arrays[: len(arrays) - is_last_constant]
    inputs = [*(variable(a.shape, a.dtype) for a in fed), *map(Tensor.constant, arrays[len(fed) :])]
    path = one_layer_file(tmp_path, table, inputs, [variable(expected.shape, expected.dtype)], descriptor, "24.11")
    assert_same(*run(armnn.load(path), fed, "CpuRef"), expected)


def test_a_transposed_convolution_takes_its_size_from_the_output_slot(tmp_path):
    descriptor = {"strideX": 2, "strideY": 1, "dataLayout": "NHWC"}
    ends = [variable((1, 1, 2, 1))], [variable((1, 1, 4, 1))]
    path = one_layer_file(tmp_path, "TransposeConvolution2d", *ends, descriptor, weights=constant([[[[2]]]]))
    assert run(armnn.load(path), [np.float32([[[[1], [3]]]])], "CpuRef")[0].ravel().tolist() == [2, 0, 6, 0]


@pytest.mark.parametrize(("scale", "expected"), [(0.125, 12), (0.5, 36), (0, 12)])
def test_a_bias_goes_by_its_own_scale_if_it_has_one(scale, expected, tmp_path):
    x, y = variable((1, 1), quantized(np.uint8, 0.5)), variable((1, 1), quantized(np.uint8, 0.125))
    weights = Tensor.constant(np.uint8([[2]]), Quantization.of(0.25))
    bias = constant_table(constant([8], np.int32), quantizationScale=scale)
    path = one_layer_file(tmp_path, "FullyConnected", [x], [y], {"biasEnabled": True}, weights=weights, biases=bias)
    assert run(armnn.load(path), [np.uint8([[2]])], "CpuRef") == [[[expected]]]


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_sequence_with_int8_weights_is_near_the_float_one(outputs, rng, tmp_path):
    shapes, _ = lstm_shapes(lstm_parameters(cifg=True))
    hybrid = {
        p.value: random_constant(rng, s, quantized(np.int8, 0.01) if s[1:] else np.float32) for p, s in shapes.items()
    }
    plain = {name: constant(tensor.value * np.float32(tensor.info.scale)) for name, tensor in hybrid.items()}
    states = [variable((2, 4)), variable((2, 4))]
    ends = [variable((2, 3, 5)), *states], [*states, variable((2, 3, 4))][-outputs:]
    arguments, results = [normal(2, 3, 5), normal(2, 4), -normal(2, 4)], []
    for parameters in (hybrid, plain):
        path = one_layer_file(
            tmp_path, "UnidirectionalSequenceLstm", *ends, {"activationFunc": 4}, inputParams=parameters
        )
        results.append(run(armnn.load(path), arguments, "CpuRef")[-1])
    assert results[0].shape == (2, 3, 4)
    assert_same(*results)


@pytest.mark.parametrize(
    ("table", "descriptor", "reason"),
    [
        ("StandIn", {"numInputs": 1, "numOutputs": 1}, "only keeps the place"),
        ("Normalization", {"normMethodType": "LocalContrast"}, "LocalContrast"),
    ],
)
def test_what_arm_nn_cannot_run_either_loads_as_a_stand_in(table, descriptor, reason, tmp_path):
    graph = armnn.load(one_layer_file(tmp_path, table, [variable(IMAGE)], [variable(IMAGE)], descriptor))
    assert kinds(graph) == ["StandIn"]
    with pytest.raises(armnn.Error, match=reason):
        armnn.compile(graph, backends=["CpuRef"])
