"""Each layer once, a family to a file: its parameters and its shape and type inference."""

from ..layer import Layer
from .builder import Builder
from .checks import broadcast, positive_axis
from .composite import Composite, expansion
from .elementwise import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Cast,
    Comparison,
    ComparisonOperation,
    Dequantize,
    Elementwise,
    ElementwiseBinary,
    ElementwiseUnary,
    LogicalBinary,
    LogicalOperation,
    Quantize,
    Select,
    UnaryOperation,
)
from .indexing import Fill, Gather, GatherElements, GatherNd
from .movement import BroadcastTo, Concat, Pad, PaddingMode, Reshape, Slice, Tile, Transpose
from .normalization import BatchNormalization, LayerNormalization
from .placeholder import StandIn
from .pooling import Pooling, Pooling2d, Pooling3d, PoolingAlgorithm
from .reduction import ArgMinMax, Reduce, ReduceOperation, Softmax
from .resize import Resize, ResizeMethod
from .weighted import (
    BatchMatMul,
    Convolution,
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    FullyConnected,
    TransposeConvolution2d,
    Weighted,
)
from .window import Padding, Sliding, same_padding

__all__ = [
    "Activation",
    "ActivationFunction",
    "ArgMinMax",
    "BatchMatMul",
    "BatchNormalization",
    "BinaryOperation",
    "BroadcastTo",
    "Builder",
    "Cast",
    "Comparison",
    "ComparisonOperation",
    "Composite",
    "Concat",
    "Convolution",
    "Convolution2d",
    "Convolution3d",
    "DepthwiseConvolution2d",
    "Dequantize",
    "Elementwise",
    "ElementwiseBinary",
    "ElementwiseUnary",
    "Fill",
    "FullyConnected",
    "Gather",
    "GatherElements",
    "GatherNd",
    "Layer",
    "LayerNormalization",
    "LogicalBinary",
    "LogicalOperation",
    "Pad",
    "Padding",
    "PaddingMode",
    "Pooling",
    "Pooling2d",
    "Pooling3d",
    "PoolingAlgorithm",
    "Quantize",
    "Reduce",
    "ReduceOperation",
    "Reshape",
    "Resize",
    "ResizeMethod",
    "Select",
    "Slice",
    "Sliding",
    "Softmax",
    "StandIn",
    "Tile",
    "Transpose",
    "TransposeConvolution2d",
    "UnaryOperation",
    "Weighted",
    "broadcast",
    "expansion",
    "positive_axis",
    "same_padding",
]
