"""Convolutions, pooling, resizing and sampling, against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest

import armnn
from support.graphs import kinds
from support.onnx_models import case, fed, microsoft, saved, weights

IMAGE, LINE, VOLUME = fed(2, 4, 7, 8), fed(2, 4, 11), fed(1, 4, 5, 6, 7)
AUTO = ("VALID", "SAME_UPPER", "SAME_LOWER")

CONVOLUTIONS = [
    case("Conv", IMAGE, weights(6, 4, 3, 2), opset=7),
    case("Conv", IMAGE, fed(6, 4, 3, 2), fed(6), strides=[2, 3], pads=[1, 0, 2, 3]),
    case("Conv", IMAGE, weights(6, 2, 3, 3), weights(6), group=2, dilations=[2, 1], kernel_shape=[3, 3]),
    case("Conv", IMAGE, weights(8, 1, 3, 2), weights(8), group=4, pads=[1, 1, 1, 1]),
    case("Conv", LINE, weights(3, 4, 3), weights(3), strides=[2], pads=[2, 1], dilations=[2]),
    case("Conv", LINE, weights(8, 1, 3), group=4),
    case("Conv", VOLUME, weights(4, 1, 2, 3, 2), weights(4), group=4, strides=[1, 2, 2], pads=[1, 0, 1, 0, 1, 1]),
    *(case("Conv", IMAGE, weights(3, 4, 2, 3), auto_pad=auto, strides=[2, 2]) for auto in AUTO),
    case("ConvTranspose", IMAGE, weights(4, 3, 3, 2), weights(3), strides=[2, 3], pads=[1, 0, 2, 1]),
    case("ConvTranspose", IMAGE, weights(4, 3, 3, 2), weights(6), group=2, strides=[2, 2], output_padding=[1, 0]),
    case("ConvTranspose", IMAGE, weights(4, 1, 3, 3), group=4, dilations=[2, 1]),
    case("ConvTranspose", LINE, weights(4, 2, 4), strides=[2], pads=[1, 1]),
    case(
        "ConvTranspose", VOLUME, weights(4, 2, 2, 3, 2), weights(4), group=2, strides=[2, 1, 3], pads=[0, 1, 2, 1, 0, 0]
    ),
    case(
        "ConvTranspose",
        VOLUME,
        weights(4, 1, 2, 2, 2),
        strides=[2, 2, 2],
        dilations=[1, 2, 1],
        output_padding=[1, 0, 1],
    ),
    *(case("ConvTranspose", IMAGE, weights(4, 2, 3, 4), auto_pad=auto, strides=[2, 2]) for auto in AUTO),
    case("ConvTranspose", IMAGE, weights(4, 2, 1, 1), auto_pad="SAME_UPPER", strides=[2, 2]),
    *(
        case("ConvTranspose", IMAGE, weights(4, 2, 3, 3), strides=[2, 2], output_shape=size)
        for size in ([14, 15], [16, 18])
    ),
    case(
        "DeformConv",
        IMAGE,
        weights(6, 2, 2, 3),
        fed(2, 24, 4, 6),
        weights(6),
        fed(2, 12, 4, 6),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 0, 0, 0],
    ),
    case("Col2Im", fed(2, 12, 12), [5, 6], [2, 3], strides=[2, 1], pads=[1, 0, 1, 0]),
    microsoft("FusedConv", IMAGE, weights(3, 4, 1, 1), weights(3), activation="Clip", activation_params=[-1.0, 2.0]),
    microsoft(
        "FusedConv",
        IMAGE,
        weights(3, 4, 1, 1),
        weights(3),
        fed(2, 3, 7, 8),
        activation="HardSigmoid",
        activation_params=[0.1, 0.4],
    ),
]

POOLS = [
    *(
        case(kind, IMAGE, kernel_shape=[3, 2], strides=[2, 3], pads=[1, 0, 0, 1], ceil_mode=ceil)
        for kind, ceil in product(("MaxPool", "AveragePool", "LpPool"), (0, 1))
    ),
    *(
        case(kind, IMAGE, kernel_shape=[2, 3], strides=[2, 2], auto_pad=auto)
        for kind, auto in product(("MaxPool", "AveragePool"), AUTO)
    ),
    *(
        case(kind, x, kernel_shape=[2] * n, dilations=[2] * n)
        for kind in ("MaxPool", "AveragePool", "LpPool")
        for x, n in ((LINE, 1), (VOLUME, 3))
    ),
    case(
        "AveragePool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1, count_include_pad=1
    ),
    case("MaxPool", fed(1, 2, 6, 6, dtype=np.int8), kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    *(
        case("MaxPool", IMAGE, outputs=2, kernel_shape=[3, 2], pads=[1, 1, 1, 0], dilations=[2, 1], storage_order=order)
        for order in (0, 1)
    ),
    case("MaxUnpool", fed(1, 1, 2, 2), np.array([[[[5, 2], [8, 15]]]]), kernel_shape=[2, 2], strides=[2, 2]),
    *(
        case(kind, x)
        for kind, x in product(("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), (LINE, IMAGE, VOLUME))
    ),
    microsoft("NhwcMaxPool", fed(1, 6, 7, 3, dtype=np.uint8), kernel_shape=[2, 2], strides=[2, 2]),
]

TRANSFORMATIONS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
TARGETS = (([1.0, 1.0, 2.0, 2.0],), ([1.0, 1.0, 0.7, 1.6],), (None, [2, 4, 1, 13]), (None, [2, 4, 21, 4]))
RESIZES = [
    *(
        case("Resize", IMAGE, None, *target, mode=mode, coordinate_transformation_mode=transformation)
        for target, mode, transformation in product(TARGETS, ("nearest", "linear", "cubic"), TRANSFORMATIONS)
    ),
    *(
        case("Resize", IMAGE, None, *target, nearest_mode=rounding, coordinate_transformation_mode=transformation)
        for target, rounding, transformation in product(
            TARGETS, ("floor", "ceil", "round_prefer_ceil"), ("half_pixel", "asymmetric")
        )
    ),
    *(
        case("Resize", IMAGE, None, None, [3, 5], axes=[2, 3], mode=mode, antialias=1, exclude_outside=1)
        for mode in ("linear", "cubic")
    ),
    case("Resize", IMAGE, None, [1.0, 1.0, 2.0, 0.5], mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    *(
        case("Resize", IMAGE, None, None, [5, 12], axes=[2, 3], keep_aspect_ratio_policy=policy)
        for policy in ("not_larger", "not_smaller")
    ),
    case(
        "Resize",
        IMAGE,
        [0, 0, 0.2, -0.1, 1, 1, 1.2, 0.8],
        None,
        [2, 4, 5, 6],
        mode="linear",
        extrapolation_value=7.0,
        coordinate_transformation_mode="tf_crop_and_resize",
    ),
    case(
        "Resize",
        IMAGE,
        np.zeros(0, np.float32),
        [1.0, 1.0, 1.5, 3.0],
        opset=11,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    ),
    case("Resize", IMAGE, None, [1.0, 2.0, 2.0, 1.0], mode="linear"),
    case("Resize", fed(1, 2, 3, 4, dtype=np.uint8), None, [1.0, 1.0, 2.0, 3.0]),
    case("Resize", LINE, None, [1.0, 1.0, 2.5]),
    case("Resize", VOLUME, None, [1.0, 1.0, 2.0, 0.5, 1.5], mode="linear"),
    *(case("Resize", IMAGE, [1.0, 1.0, 0.6, 2.5], opset=10, mode=mode) for mode in ("nearest", "linear")),
    case("Upsample", IMAGE, [1.0, 1.0, 2.0, 1.5], opset=9, mode="linear"),
    case("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 2.0, 3.0]),
]

BOXES = [[0, 0, 0, 5, 6], [1, 1, 3, 12.4, 9], [1, 4, 4, 2, 2], [0, -7, -3, 3, 30], [0, 40, 40, 50, 50]]
SAMPLINGS = [
    *(
        case(
            "GridSample", IMAGE, fed(2, 5, 6, 2), mode=mode, padding_mode=padding, align_corners=corners, tolerance=3e-5
        )
        for mode, padding, corners in product(("linear", "nearest", "cubic"), ("zeros", "border", "reflection"), (0, 1))
    ),
    case("GridSample", VOLUME, fed(1, 2, 3, 4, 3)),
    case("GridSample", IMAGE, fed(2, 5, 6, 2), opset=16, mode="bilinear"),
    microsoft("GridSample", IMAGE, fed(2, 5, 6, 2)),
    case("MaxRoiPool", IMAGE, BOXES, pooled_shape=[2, 3], spatial_scale=0.5),
    case("MaxRoiPool", IMAGE, BOXES, pooled_shape=[7, 1]),
    case("Crop", IMAGE, opset=8, border=[1, 2, 3, 0]),
    case("Crop", IMAGE, opset=8, border=[1, 2, 0, 0], scale=[3, 2]),
    case("ImageScaler", IMAGE, opset=8, scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]),
    case("AffineGrid", fed(2, 2, 3), [2, 1, 4, 5]),
    *(
        case(
            "RoiAlign",
            IMAGE,
            fed(5, 4, within=(-4, 18)),
            fed(5, dtype=np.int64, within=(0, 1)),
            opset=opset,
            mode=mode,
            output_height=2,
            output_width=3,
            sampling_ratio=2,
            spatial_scale=0.5,
        )
        for opset, mode in product((10, 16), ("avg", "max"))
    ),
]


@pytest.mark.parametrize("example", [*CONVOLUTIONS, *POOLS, *RESIZES, *SAMPLINGS], ids=str)
def test_matches_onnx_runtime(example, rng, tmp_path, backend):
    example.check(rng, tmp_path, backend)


@pytest.mark.parametrize(
    ("example", "layer"),
    [
        (case("Conv", IMAGE, weights(8, 1, 3, 3), group=4), "DepthwiseConvolution2d"),
        (case("Resize", IMAGE, None, [1.0, 1.0, 2.0, 2.0]), "Resize"),
        (case("Resize", IMAGE, None, None, [2, 4, 30, 50], mode="linear"), "Resize"),
        (
            case(
                "Resize",
                IMAGE,
                None,
                None,
                [2, 4, 30, 50],
                mode="linear",
                coordinate_transformation_mode="align_corners",
            ),
            "Resize",
        ),
    ],
    ids=str,
)
def test_usual_forms_become_their_own_layer(example, layer, rng, tmp_path):
    graph = armnn.load(saved(example.build(rng)[0], tmp_path))
    assert set(kinds(graph)) - {"Transpose", "Reshape"} == {layer}
