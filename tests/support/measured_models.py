"""ONNX models in which sizes depend on the data. Each comes with inputs that select some, none, one and all."""

import numpy as np

from .onnx_models import parsed


def _above_zero(rng, shape, counts):
    """For each count, values of which so many are positive."""
    size = np.prod(shape)
    signs = (np.where(rng.permutation(size) < count, 1, -1).reshape(shape) for count in counts)
    return [(sign * rng.uniform(0.1, 1, shape)).astype(np.float32) for sign in signs]


def _masked(text, **constants):
    def make(rng):
        feeds = [{"x": x} for x in _above_zero(rng, (3, 4), (5, 0, 1, 2, 12, 11))]
        return parsed(f"model (float[3,4] x) => {text}", 17, zero=0.0, **constants), feeds

    return make


def _detector(rng):
    text = """detector (float[1,20,4] boxes, float[1,2,20] scores) => (found, classes) {
        kept = NonMaxSuppression(boxes, scores, most, overlap, least)
        rows = Gather<axis = 1>(kept, two) classes = Gather<axis = 1>(kept, one)
        chosen = Gather<axis = 1>(boxes, rows) found = Mul(chosen, side) }"""
    model = parsed(text, 17, most=[5], overlap=[0.5], least=[0.0], one=1, two=2, side=320.0)
    boxes = rng.random((1, 20, 4), "f")
    return model, [{"boxes": boxes, "scores": x} for x in _above_zero(rng, (1, 2, 20), (4, 0, 1, 40))]


def _best(rng):
    text = "best (float[2,6] x, int64[1] k) => (values, places) { values, places = TopK(x, k) }"
    return parsed(text, 17), [{"x": rng.random((2, 6), "f"), "k": np.array([k])} for k in (3, 1, 2, 6)]


_CHOSEN = "m = Greater(x, zero) n = NonZero(m) t = Transpose(n) g = GatherND(x, t)"
_BRANCHES = "then_branch = a () => (r) { r = Neg(g) }, else_branch = b () => (r) { r = Exp(g) }"

MEASURED = {
    "places": _masked("(y) { m = Greater(x, zero) y = NonZero(m) }"),
    "assignment": _masked(f"(y) {{ {_CHOSEN} e = Exp(g) y = ScatterND(x, t, e) }}"),
    "sum": _masked(f"(y, g) {{ {_CHOSEN} y = ReduceSum(g) }}"),
    "joined": _masked(f"(y) {{ {_CHOSEN} y = Concat<axis = 0>(g, tail, g) }}", tail=[7.0, 8.0]),
    "twice": _masked(f"(y) {{ {_CHOSEN} large = Greater(g, half) y = NonZero(large) }}", half=0.5),
    "branch": _masked(f"(y) {{ {_CHOSEN} s = ReduceSum(x) c = Greater(s, zero) y = If<{_BRANCHES}>(c) }}"),
    "detector": _detector,
    "best": _best,
}
