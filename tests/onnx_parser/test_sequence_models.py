"""Recurrences and attention, against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest

from support.onnx_models import case, fed, microsoft, weights

STEPS, BATCH, FEATURES, UNITS = 5, 3, 4, 6
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
LENGTHS = np.array([5, 2, 0], np.int32)


def recurrent(kind, direction="forward", lengths=None, is_full=True, **attributes):
    """With `is_full` it has every optional input."""
    ways, width, states = 1 + (direction == "bidirectional"), GATES[kind] * UNITS, 1 + (kind == "LSTM")
    inputs = [
        fed(STEPS, BATCH, FEATURES),
        weights(ways, width, FEATURES),
        weights(ways, width, UNITS, within=(-0.5, 0.5)),
    ]
    if is_full:
        inputs += [weights(ways, 2 * width), lengths, *[fed(ways, BATCH, UNITS)] * states]
        inputs += [weights(ways, 3 * UNITS)] * (kind == "LSTM")
    return case(kind, *inputs, outputs=1 + states, hidden_size=UNITS, direction=direction, tolerance=1e-4, **attributes)


RECURRENCES = [
    *(recurrent(kind, is_full=False, opset=7) for kind in GATES),
    *(recurrent(*form) for form in product(GATES, ("forward", "reverse", "bidirectional"), (None, LENGTHS))),
    *(recurrent(kind, clip=0.7) for kind in GATES),
    recurrent("GRU", lengths=fed(BATCH, dtype=np.int32, within=(1, STEPS)), linear_before_reset=1),
    recurrent("LSTM", input_forget=1),
    recurrent("RNN", "bidirectional", activations=["Relu", "Softsign"]),
    recurrent(
        "LSTM",
        activations=["HardSigmoid", "LeakyRelu", "ScaledTanh"],
        activation_alpha=[0.3, 0.1, 2.0],
        activation_beta=[0.4, 0.5],
    ),
    microsoft(
        "DynamicQuantizeLSTM",
        fed(STEPS, BATCH, FEATURES),
        *(weights(1, depth, 4 * UNITS, dtype=np.int8, within=(-63, 63)) for depth in (FEATURES, UNITS)),
        weights(1, 8 * UNITS),
        *[None] * 4,
        *[weights(1, 4 * UNITS, within=(0.005, 0.01)), np.zeros((1, 4 * UNITS), np.int8)] * 2,
        outputs=3,
        hidden_size=UNITS,
        tolerance=2e-3,
    ),
]

TOKENS, PROJECTION = fed(2, 5, 8), (weights(8, 24, within=(-0.5, 0.5)), weights(24))
MASKS = (
    None,
    np.array([5, 3], np.int32),
    np.array([5, 4, 1, 2], np.int32),
    np.array([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]], np.int32),
    np.tril(np.ones((2, 5, 5), np.int32)),
)
IDS = fed(2, 5, dtype=np.int32, within=(0, 1))
ATTENTION = [
    *(microsoft("Attention", TOKENS, *PROJECTION, mask, num_heads=2) for mask in MASKS),
    microsoft("Attention", TOKENS, *PROJECTION, None, fed(2, 2, 2, 3, 4), outputs=2, num_heads=2, unidirectional=1),
    microsoft(
        "Attention",
        TOKENS,
        *PROJECTION,
        None,
        None,
        fed(1, 2, 5, 5),
        num_heads=2,
        scale=0.3,
        qkv_hidden_sizes=[6, 6, 12],
    ),
    microsoft(
        "QAttention",
        fed(2, 5, 8, dtype=np.uint8),
        weights(8, 24, dtype=np.int8, within=(-63, 63)),
        weights(24),
        0.01,
        0.01,
        MASKS[1],
        np.uint8(120),
        np.int8(0),
        num_heads=2,
    ),
    microsoft("MultiHeadAttention", TOKENS, TOKENS, TOKENS, weights(24), MASKS[3], fed(2, 2, 5, 5), num_heads=2),
    microsoft("MultiHeadAttention", TOKENS, fed(2, 2, 7, 4), fed(2, 2, 7, 4), num_heads=2),
    microsoft(
        "MultiHeadAttention",
        *[TOKENS] * 3,
        *[None] * 3,
        *[fed(2, 2, 3, 4)] * 2,
        outputs=3,
        num_heads=2,
        unidirectional=1,
    ),
    *(microsoft("RotaryEmbedding", TOKENS, [2], weights(9, 2), weights(9, 2), interleaved=way) for way in (0, 1)),
    microsoft(
        "RotaryEmbedding",
        fed(2, 3, 5, 8),
        fed(2, 5, dtype=np.int64, within=(0, 8)),
        weights(9, 2),
        weights(9, 2),
        num_heads=3,
        rotary_embedding_dim=4,
    ),
    microsoft(
        "EmbedLayerNormalization",
        IDS,
        IDS,
        weights(7, 8),
        weights(6, 8),
        weights(2, 8),
        weights(8),
        weights(8),
        IDS,
        outputs=3,
    ),
    case("Attention", fed(2, 4, 5, 8), fed(2, 2, 5, 8), fed(2, 2, 5, 6), opset=23, is_causal=1),
    case("Attention", *[fed(2, 2, 3, 8)] * 3, None, *[fed(2, 2, 4, 8)] * 2, outputs=3, opset=23, is_causal=1),
    case("Attention", *[fed(2, 2, 3, 8)] * 3, np.tri(3, dtype=bool).T, opset=23, scale=0.3),
    case("Attention", *[fed(2, 2, 3, 8)] * 3, opset=23, softcap=2.0),
    case("Attention", TOKENS, TOKENS, TOKENS, fed(5, 5), opset=23, q_num_heads=2, kv_num_heads=2),
    case(
        "RotaryEmbedding",
        fed(2, 3, 5, 4),
        weights(9, 2),
        weights(9, 2),
        fed(2, 5, dtype=np.int64, within=(0, 8)),
        opset=23,
    ),
]


def grouped(length, held, ends, *others, is_packed=False, **attributes):
    """Four query heads and two key heads, over a cache of `held` tokens that the samples fill to their `ends`."""
    batch, widths = len(ends), (128, None, None) if is_packed else (64, 32, 32)
    inputs = [width and fed(batch, length, width) for width in widths]
    cache = [fed(batch, 2, held, 16) if held else None] * 2
    lengths = np.array(ends, np.int32) - 1, np.int32(max(ends))
    sizes = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    return microsoft("GroupQueryAttention", *inputs, *cache, *lengths, *others, **sizes, **attributes)


TABLES = weights(12, 8), weights(12, 8)
GROUPED = [
    grouped(5, 0, [5, 5]),
    grouped(5, 0, [5], *TABLES, is_packed=True, do_rotary=1, rotary_interleaved=1, scale=0.2),
    grouped(1, 6, [7, 4], *TABLES, do_rotary=1),
    grouped(1, 9, [7, 4], softcap=1.5),
    grouped(3, 6, [9], *TABLES, do_rotary=1, local_window_size=4),
    grouped(3, 2, [5], None, None, None, fed(1, 4, 3, 5), softcap=1.5),
    grouped(3, 2, [5], causal=0),
]


@pytest.mark.parametrize("example", [*RECURRENCES, *ATTENTION, *GROUPED], ids=str)
def test_matches_onnx_runtime(example, rng, tmp_path, backend):
    example.check(rng, tmp_path, backend)
