"""Operators into which ONNX Runtime's optimizer fuses others. Our own optimizer fuses the parts again."""

from ....core.errors import UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Activation, ActivationFunction, Builder, ComparisonOperation, Gather, ReduceOperation
from ....core.tensor import FLOAT32, INT32
from ..operator import MICROSOFT, Operator, handles
from .activations import gated, named_activation
from .common import ADD, MUL, cast, channels_first, channels_last, coordinates, filled, move_axis, summed
from .convolution import convolve
from .encodings import ScaleAndZero
from .matrices import general_product, multiply, scaled, transposed
from .normalization import group_normalized, layer_normalized, rms_normalized, statistics
from .pooling import maximum


@handles("FusedConv", "NhwcConv", domain=MICROSOFT)
def fused_conv(op: Operator, build: Builder) -> Tensor:
    is_last = op.kind.startswith("Nhwc")
    x, weights = (channels_first(build, tensor) if is_last else tensor for tensor in op.inputs(2))
    y = convolve(op, build, x, weights, op.optional(2))
    y = summed(build, filter(None, (channels_last(build, y) if is_last else y, op.optional(3))))
    return named_activation(op.text("activation", "Identity"), iter(op.reals("activation_params", ())))(build, y)


@handles("FusedGemm", domain=MICROSOFT)
def fused_gemm(op: Operator, build: Builder) -> Tensor:
    parameters = [op.real(name) for name in ("activation_alpha", "activation_beta", "activation_gamma") if op.has(name)]
    return named_activation(op.text("activation", "Identity"), iter(parameters))(build, general_product(op, build))


@handles("FusedMatMul", "TransposeMatMul", domain=MICROSOFT)
def fused_matmul(op: Operator, build: Builder) -> Tensor:
    operands = []
    for name, x in zip("AB", op.inputs(2), strict=True):
        x = move_axis(build, x, 0, -2) if op.flag(f"transBatch{name}") else x
        operands.append(transposed(build, x, op.flag(f"trans{name}") and x.info.rank > 1))
    a, b = operands
    return scaled(build, multiply(build, a, b), op.real("alpha", 1))


@handles("NhwcMaxPool", domain=MICROSOFT)
def channels_last_max_pool(op: Operator, build: Builder) -> Tensor:
    return channels_last(build, maximum(op, build, channels_first(build, op.input())))


@handles("Gelu", "BiasGelu", "FastGelu", domain=MICROSOFT)
def gelu(op: Operator, build: Builder) -> Tensor:
    function = ActivationFunction.GELU_TANH if op.kind == "FastGelu" else ActivationFunction.GELU
    return build.add(Activation(function), summed(build, filter(None, (op.input(), op.optional(1)))))


@handles("GemmFastGelu", domain=MICROSOFT)
def gemm_fast_gelu(op: Operator, build: Builder) -> Tensor:
    return build.add(
        Activation(ActivationFunction.GELU_TANH), multiply(build, op.input(0), op.input(1), op.optional(2))
    )


@handles("QuickGelu", domain=MICROSOFT)
def quick_gelu(op: Operator, build: Builder) -> Tensor:
    return gated(build, op.input(), op.real("alpha", 1.702))


@handles("BiasAdd", domain=MICROSOFT)
def bias_add(op: Operator, build: Builder) -> Tensor:
    return summed(build, op.inputs(3))


@handles("BiasSplitGelu", domain=MICROSOFT)
def bias_split_gelu(op: Operator, build: Builder) -> Tensor:
    x = summed(build, op.inputs(2))
    values, gates = build.split(x, -1, [x.shape[-1] // 2] * 2)
    return build.binary(MUL, values, build.add(Activation(ActivationFunction.GELU), gates))


@handles("GroupNorm", "SkipGroupNorm", domain=MICROSOFT)
def group_norm(op: Operator, build: Builder) -> list[Tensor]:
    """What is added first has the input's shape, or a value for each channel, of each sample or of all."""
    (x, gamma, beta), is_last = op.inputs(3), op.flag("channels_last", True)
    for term in filter(None, (op.optional(3), op.optional(4))):
        by_channel = (-1, 1, 1, gamma.info.size) if is_last else (-1, gamma.info.size, 1, 1)
        x = build.binary(ADD, x, term if term.info.rank > 2 else build.reshape(term, by_channel))
    source = channels_first(build, x) if is_last else x
    y = group_normalized(build, source, gamma, beta, groups=op.integer("groups"), epsilon=op.real("epsilon", 1e-5))
    y = gated(build, y, 1) if op.integer("activation") else y
    return [cast(build, channels_last(build, y) if is_last else y, x.info.dtype), x]


@handles("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(op: Operator, build: Builder) -> list[Tensor]:
    x, epsilon = summed(build, filter(None, (*op.inputs(2), op.optional(4)))), op.real("epsilon", 1e-12)
    return [layer_normalized(build, x, op.input(2), op.optional(3), epsilon), *statistics(build, x, -1, epsilon), x]


@handles("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_rms_normalization(op: Operator, build: Builder) -> list[Tensor]:
    if op.wants(1) or op.wants(2):
        raise UnsupportedError("its statistics are outputs for training; export the model for inference")
    x = summed(build, filter(None, (*op.inputs(2), op.optional(3))))
    return [rms_normalized(build, x, op.input(2), op.real("epsilon", 1e-12)), x, x, x]


@handles("EmbedLayerNormalization", "QEmbedLayerNormalization", domain=MICROSOFT)
def embed_layer_normalization(op: Operator, build: Builder) -> list[Tensor]:
    """Sums the embeddings of words, positions and segments. Its second output is each sequence's length."""
    op.ignore("mask_index_type")
    words, mask, is_quantized = op.input(), op.optional(7), op.kind.startswith("Q")

    def real(index: int, rows: Tensor | None = None) -> Tensor:
        x = build.add(Gather(0), op.input(index), rows) if rows else op.input(index)
        return (
            ScaleAndZero(op.input(index + 6), op.input(index + 11)).dequantize(build, x, FLOAT32) if is_quantized else x
        )

    positions = (None if is_quantized else op.optional(8)) or coordinates(words.info.shape_of_rank(2), 1)
    x = build.binary(ADD, real(2, words), real(3, positions))
    x = build.binary(ADD, x, real(4, op.input(1))) if op.has(input=1) else x
    lengths = filled(build, words.shape[:1], 0, INT32)
    if mask:
        is_kept = cast(build, build.compare(ComparisonOperation.EQUAL, mask, 1), INT32)
        lengths = build.reduce(ReduceOperation.SUM, is_kept, [1], keep_dims=False)
    return [layer_normalized(build, x, real(5), real(6), op.real("epsilon", 1e-12)), lengths, x]
