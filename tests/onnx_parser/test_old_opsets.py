"""The forms of opsets 1 to 6. ONNX Runtime has few of them, so each is held to its equal in a later opset."""

import numpy as np
import pytest

from support.graphs import assert_same
from support.onnx_models import case, fed, oracle, run, saved

IMAGE = fed(2, 3, 3, 3)
VECTOR = np.float32([0.5, 2, 3])
ON_CHANNELS = VECTOR[:, None, None]
FLAGS = np.array([True, False, True])
SEQUENCE = (fed(4, 1, 3), np.full((1, 2, 3), 0.3, np.float32), np.full((1, 2, 2), -0.2, np.float32))

PAIRS = [
    *(
        (case(kind, IMAGE, VECTOR, opset=6, broadcast=1, axis=1), case(kind, IMAGE, ON_CHANNELS))
        for kind in ("Add", "Sub", "Mul", "Div", "Pow", "Greater", "Less")
    ),
    *(
        (case(kind, x, FLAGS, opset=1, broadcast=1, axis=0), case(kind, x, FLAGS[:, None]))
        for kind in ("And", "Or", "Xor", "Equal")
        for x in [fed(3, 3, dtype=np.bool_)]
    ),
    (case("Add", IMAGE, VECTOR, opset=6, broadcast=1), case("Add", IMAGE, VECTOR)),
    (case("Mul", IMAGE, [2.0], opset=6, broadcast=1, axis=2), case("Mul", IMAGE, [2.0])),
    (case("PRelu", IMAGE, VECTOR, opset=6), case("PRelu", IMAGE, ON_CHANNELS)),
    (case("PRelu", IMAGE, ON_CHANNELS, opset=6), case("PRelu", IMAGE, ON_CHANNELS)),
    (case("PRelu", IMAGE, [0.5], opset=1, consumed_inputs=[0, 0]), case("PRelu", IMAGE, [0.5])),
    (case("PRelu", IMAGE, VECTOR, opset=7), case("PRelu", IMAGE, VECTOR)),
    (case("Relu", IMAGE, opset=1, consumed_inputs=[0]), case("Relu", IMAGE)),
    (case("Gemm", fed(2, 3), fed(3, 3), VECTOR, opset=6, broadcast=1), case("Gemm", fed(2, 3), fed(3, 3), VECTOR)),
    (case("Cast", IMAGE, opset=1, to="INT32"), case("Cast", IMAGE, to=6)),
    (case("Concat", IMAGE, IMAGE, opset=1), case("Concat", IMAGE, IMAGE, axis=1)),
    (case("Pad", fed(2, 3), opset=1, paddings=[0, 1, 2, 0], value=5.0), case("Pad", fed(2, 3), [0, 1, 2, 0], 5.0)),
    (case("Tile", IMAGE, 2.0, 1.0, opset=1), case("Tile", IMAGE, [1, 2, 1, 1])),
    (case("Reshape", IMAGE, opset=1, shape=[0, -1]), case("Reshape", IMAGE, [0, -1])),
    (case("Selu", IMAGE, opset=1), case("Selu", IMAGE, alpha=1.6732, gamma=1.0507)),
    (case("GlobalLpPool", IMAGE, opset=1, p=3.0), case("GlobalLpPool", IMAGE, p=3)),
    (case("LpPool", IMAGE, opset=1, p=1.0, kernel_shape=[2, 2]), case("LpPool", IMAGE, p=1, kernel_shape=[2, 2])),
    (case("RNN", *SEQUENCE, opset=1, hidden_size=2, output_sequence=1), case("RNN", *SEQUENCE, hidden_size=2)),
    (
        case("Upsample", IMAGE, opset=1, height_scale=2.0, width_scale=3.0),
        case("Upsample", IMAGE, [1.0, 1, 2, 3], opset=9),
    ),
]


@pytest.mark.parametrize(("old", "new"), PAIRS, ids=[str(old) for old, _ in PAIRS])
def test_an_old_form_gives_what_its_successor_gives(old, new, tmp_path, backend):
    model, feeds = new.build(np.random.default_rng(0))
    (expected,) = oracle(saved(model, tmp_path), feeds)
    model, feeds = old.build(np.random.default_rng(0))
    assert_same(run(saved(model, tmp_path), feeds, backend)["y0"], expected, 1e-6)
