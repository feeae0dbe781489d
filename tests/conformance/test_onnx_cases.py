"""The operator cases that come with the onnx package. None may be wrong, and only those listed may be refused."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import armnn
from armnn.core.tensor import BFLOAT16, COMPLEX64, FLOAT16, STORAGE_TYPES

NEWEST_OPSET = 29
"""A later onnx may bring operators that are not read yet."""

EXPECTED_REFUSALS = {
    "a size is an input": "melweightmatrix",
    "packed weights are an input": "dequantizepacked_(q4_0|q5_1|empty)",
    "the packing is not read": "dequantizepacked_(iq4_nl|mxfp4)",
    "the bits of a float are read": r"bitcast_.*float\d\d",
    "it trains": "training_mode|training_dropout(_default)?(_mask)?$",
    "it is on text or picture files": "equal_string|regex|tfidf|image_decoder",
    "an input is of the optional type": "get_element_optional_tensor|has_element_(tensor|optional)_input",
    "engines disagree": "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}
"""Patterns of the cases' names, by the reason."""

DRAWN_BY_NUMPY = "bernoulli|random"
"""Their expected values are one generator's, so only shapes and types count."""


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_plain(value):
    return isinstance(value, np.ndarray) and value.dtype in STORAGE_TYPES and value.dtype != COMPLEX64


@pytest.fixture(scope="module")
def cases():
    """Those of the standard domain whose outputs are tensors of a type that a network can give.

    An expanded case repeats another in simpler operators, and together they would double the time.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        everything = load_model_tests(kind="node")
    for case in everything:
        case.data_sets = [[list(map(as_array, side)) for side in case.data_sets[0]]]
    return [
        case
        for case in everything
        if "_expanded" not in case.name
        and all(node.domain in ("", "ai.onnx") for node in case.model.graph.node)
        and all(isinstance(value, np.ndarray) for value in case.data_sets[0][0])
        and all(map(is_plain, case.data_sets[0][1]))
    ]


def outputs_of(case, most_fed, path):
    """Of the inputs, those beyond `most_fed` and those of other types become constants."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    arrays = dict(zip((info.name for info in model.graph.input), case.data_sets[0][0], strict=True))
    feeds = {name: array for name, array in list(arrays.items())[:most_fed] if is_plain(array)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in arrays.items() if n not in feeds)
    path.write_bytes(model.SerializeToString())
    graph = armnn.load(path, {name: array.shape for name, array in feeds.items()})
    return list(armnn.compile(graph, ["CpuRef"]).run(feeds).values())


def is_close(case, actual, expected):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if re.search(DRAWN_BY_NUMPY, case.name):
        return True
    if expected.dtype.kind in "biu":
        return np.array_equal(actual, expected)
    is_narrow = expected.dtype in (FLOAT16, BFLOAT16)
    actual, expected = actual.astype(float), expected.astype(float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    tolerances = (1e-2, 1e-2) if is_narrow else (case.rtol, max(case.atol, 1e-5 * size))
    return np.allclose(actual, expected, *tolerances, equal_nan=True)


def verdict(case, path):
    """A refused case is tried again with one input alone fed, since real models have constant shapes and axes."""
    for most_fed in (None, 1):
        try:
            outputs = outputs_of(case, most_fed, path)
        except armnn.Error as error:
            refusal = f"refused: {error}"
        else:
            pairs = zip(outputs, case.data_sets[0][1], strict=True)
            return "passed" if all(is_close(case, *pair) for pair in pairs) else "wrong"
    return refusal


def test_no_case_is_wrong_and_only_the_listed_ones_are_refused(cases, tmp_path):
    unexpected = {}
    for case in cases:
        outcome = verdict(case, tmp_path / "case.onnx")
        is_listed = any(re.search(pattern, case.name) for pattern in EXPECTED_REFUSALS.values())
        is_new = any(opset.version > NEWEST_OPSET for opset in case.model.opset_import)
        allowed = ("passed", "refused") if is_new else "refused" if is_listed else "passed"
        if not outcome.startswith(allowed):
            unexpected[case.name] = outcome
    assert len(cases) > 1200
    assert not unexpected, "\n".join(f"{name}: {outcome}" for name, outcome in unexpected.items())
