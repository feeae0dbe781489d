"""Rounds a layer's weights so that its outputs come closest to those of the float model.

The rows are what the quantized layers before it really give, so the fit also undoes what it can of their errors.
Each weight's rounding error is made up for by the weights that are rounded after it, as in GPTQ (Frantar and others,
2022), and the bias takes the mean of what is left.
"""

from dataclasses import dataclass

import numpy as np

from ..tensor import FLOAT32, FLOAT64, INT8, Array
from .grids import Grid

SECTION = 1152
"""How many weights of a row are fitted together. Time and memory grow with the square of it."""
SMALLEST_VARIANCE = 0.01
"""Integers that varied by less than this, in steps squared, say nothing."""
DAMPING = 0.001
DOUBT = 1
"""How strongly weights are held to their float values where there are few rows for their number."""


@dataclass(frozen=True)
class Rounded:
    """Weights as codes on a grid, and the bias that goes with them."""

    codes: Array
    grid: Grid
    bias: Array


def round_to_nearest(matrices: Array, bias: Array, kind: type[Grid], mean_row: Array | None = None) -> Rounded:
    """Each weight on its own. The bias makes up for the error that this gives on the mean row."""
    matrices = matrices if mean_row is None else _tamed(matrices, is_live=mean_row != 0)
    grid = kind.of(matrices, bias)
    steps = grid.steps()
    codes = np.rint(matrices / steps).clip(*grid.limits)
    if mean_row is not None:
        bias = bias + ((matrices - codes * steps) * mean_row).sum(axis=-1)
    return Rounded(codes.astype(INT8), grid, bias)


def round_to_fit(matrices: Array, bias: Array, kind: type[Grid], rows: Array, targets: Array) -> Rounded:
    """`rows` are [groups, rows, depth], and `targets` the float model's [groups, rows, outputs]."""
    weights = _tamed(matrices.astype(FLOAT32, copy=False), is_live=np.asarray(rows.any(axis=1, keepdims=True)))
    grid = kind.of(weights, bias)
    mean_row = rows.mean(axis=1, keepdims=True, dtype=FLOAT64).astype(FLOAT32)
    mean_target = targets.mean(axis=1, keepdims=True, dtype=FLOAT64)
    sections = [slice(start, start + SECTION) for start in range(0, weights.shape[-1], SECTION)]
    errors = (targets - mean_target).astype(FLOAT32)
    for section in sections:
        errors -= (rows[..., section] - mean_row[..., section]) @ weights[..., section].mT
    codes = np.empty(weights.shape, INT8)
    for section in sections:
        centred = rows[..., section] - mean_row[..., section]
        covariance = _damped(centred, is_rounded=rows.dtype != FLOAT32)
        best = weights[..., section] + np.linalg.solve(covariance, centred.mT @ errors).mT
        if len(sections) == 1:
            grid = kind.of(best, bias)
        steps = grid.steps()[..., section]
        codes[..., section] = _round_in_turn(best, steps, grid.limits, covariance)
        errors -= centred @ (codes[..., section] * steps - weights[..., section]).mT
    return Rounded(codes, grid, mean_target[:, 0] - (codes * grid.steps() * mean_row).sum(axis=-1, dtype=FLOAT64))


def _tamed(matrices: Array, is_live: Array) -> Array:
    """Nothing in training holds back the weights of a dead input, so they must not set the step for the others."""
    if is_live.all():
        return matrices
    limits = 2 * np.abs(matrices * is_live).max(axis=-1, keepdims=True)
    return np.where(limits > 0, matrices.clip(-limits, limits), matrices)


def _damped(centred: Array, is_rounded: bool) -> Array:
    """The rows' covariance, times their number. What is added to its diagonal holds the weights in place."""
    _, count, depth = centred.shape
    products = centred.mT @ centred
    mean_square = np.trace(products, axis1=1, axis2=2, dtype=FLOAT64) / depth
    least = count * SMALLEST_VARIANCE if is_rounded else 1e-6 * mean_square.max() or 1
    damping = mean_square * (DAMPING + DOUBT * depth / count) + least
    return np.asarray(products + damping[:, None, None] * np.eye(depth))


def _round_in_turn(weights: Array, steps: Array, limits: tuple[int, int], covariance: Array) -> Array:
    """Babai's nearest plane. The inputs that vary most go first, while many are left to make up for them."""
    order = np.argsort(covariance.diagonal(0, 1, 2).sum(axis=0), kind="stable")
    factor = np.linalg.cholesky(covariance[:, order][:, :, order], upper=True)
    shares = (factor / factor.diagonal(0, 1, 2)[..., None]).astype(FLOAT32)
    columns, steps = (np.ascontiguousarray(each[..., order].mT, FLOAT32) for each in (weights, steps))
    codes, errors = np.empty_like(columns), np.empty_like(columns)
    for index in reversed(range(len(order))):
        owed = (shares[:, index, None, index + 1 :] @ errors[:, index + 1 :])[:, 0]
        codes[:, index] = np.rint((columns[:, index] + owed) / steps[:, index]).clip(*limits)
        errors[:, index] = columns[:, index] - codes[:, index] * steps[:, index]
    return codes.mT[..., np.argsort(order)]
