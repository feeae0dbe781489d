"""How far one tensor is from another, in the unit that suits its type."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import check_tolerance, check_type
from ..errors import InputError
from ..tensor import BFLOAT16, COMPLEX64, FLOAT16, FLOAT64, Array, DType, TensorInfo

STEP_TOLERANCE = 1
RELATIVE_TOLERANCE = 1e-4
NARROW_TOLERANCES = {FLOAT16: 1e-2, BFLOAT16: 2e-2}
ROUNDING_TOLERANCE = 0.1
"""For the outputs of a model that rounds floats to 8 bits on the way, where a last digit can tip a whole step."""
LEAST_FILL = 1e4
"""Models mask scores with values such as -10000, -1e9 or the lowest float, beside which any error would look small."""


@dataclass(frozen=True)
class Difference:
    error: float
    unit: Literal["steps", "relative", "elements"]
    """The most quantization steps, the largest error over the largest expected magnitude, or how many differ."""
    tolerance: float

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def difference(actual: ArrayLike, expected: ArrayLike, info: TensorInfo, tolerance: float | None = None) -> Difference:
    """Compares stored values. By default one step may differ, or what a float's rounding explains, but no integer."""
    check_type("info", info, TensorInfo, "a TensorInfo, such as network.outputs[name]")
    check_tolerance(tolerance)
    actual, expected = _numbers("actual", actual), _numbers("expected", expected)
    if actual.shape != expected.shape:
        raise InputError(f"values of shape {list(actual.shape)} cannot be compared with {list(expected.shape)}")
    if info.quantization:
        steps = np.abs(actual.astype(FLOAT64) - expected.astype(FLOAT64)).max(initial=0)
        return Difference(float(steps), "steps", STEP_TOLERANCE if tolerance is None else tolerance)
    if info.is_float or info.dtype == COMPLEX64:
        allowed = relative_tolerance([info.dtype]) if tolerance is None else tolerance
        return Difference(_relative_error(actual, expected), "relative", allowed)
    return Difference(int(np.count_nonzero(actual != expected)), "elements", tolerance or 0)


def _numbers(name: str, values: ArrayLike) -> Array:
    with suppress(ValueError):  # Rows of different lengths.
        if (array := np.asarray(values)).dtype.kind not in "OSU":
            return array
    raise InputError(f"{name} must be an array of numbers, such as one output of a run")


def relative_tolerance(dtypes: Iterable[DType]) -> float:
    """That of the narrowest of these types."""
    return max((NARROW_TOLERANCES.get(dtype, RELATIVE_TOLERANCE) for dtype in dtypes), default=RELATIVE_TOLERANCE)


def _relative_error(actual: Array, expected: Array) -> float:
    """NaN and infinity are no error where both have them, and an infinite one where only one has."""
    actual, expected = (x.astype(np.complex128 if np.iscomplexobj(x) else FLOAT64) for x in (actual, expected))
    differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    if not differs.any():
        return 0.0
    with np.errstate(all="ignore"):
        error = np.abs(actual[differs] - expected[differs]).max()
        is_fill = ~differs & (np.abs(expected) >= LEAST_FILL)
        size = np.abs(expected[np.isfinite(expected) & ~is_fill]).max(initial=0)
        return float(error / (size or 1)) if np.isfinite(error) else np.inf
