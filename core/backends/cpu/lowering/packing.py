"""Lays weights out in the order in which the GEMM kernel reads them."""

from dataclasses import dataclass

import numpy as np

from ....tensor import INT32, Array
from ..codegen.dots import Dot

EXCESS_COST = 1.3
"""A step for excess weights against an ordinary one: it serves one vector, so it shares no loads."""


def in_vectors(weights: Array, dot: Dot, lanes: int) -> Array:
    """[groups, channels, taps, run] -> [groups, vectors, lanes, steps, depth], completed with zeros."""
    groups, channels, _, run = weights.shape
    if channels % lanes or run % dot.depth:
        weights = np.pad(weights, ((0, 0), (0, -channels % lanes), (0, 0), (0, -run % dot.depth)))
    return weights.reshape(groups, weights.shape[1] // lanes, lanes, -1, dot.depth)


def cheapest_dot(dots: tuple[Dot, ...], weights: Array, lanes: int) -> Dot:
    """The dot product with the fewest instructions for these weights, judged by their first channels."""

    def instructions(dot: Dot) -> float:
        sample = in_vectors(weights[:1, : 2 * lanes], dot, lanes)
        excess_share = (dot.fitting(sample) != sample).any(axis=(2, 4)).mean()
        return float(dot.instructions * sample.shape[3] * (1 + EXCESS_COST * excess_share))

    return min(dots, key=instructions) if len(dots) > 1 else dots[0]


def in_panels(vectors: Array, dot: Dot, width: int) -> Array:
    """[groups, everything]: for each panel of `width` vectors, and each step, the weights of all its channels."""
    groups, count, lanes, steps, depth = vectors.shape
    packed = np.empty((groups, count * lanes * steps * depth), dot.weights)
    for first in range(0, count, width):
        panel = vectors[:, first : first + width].transpose(0, 3, 1, 2, 4)
        start = first * lanes * steps * depth
        packed[:, start : start + panel[0].size].reshape(panel.shape)[...] = panel
    return packed


@dataclass(frozen=True)
class Excess:
    """Weights that took more than one step. Entries bounds[v] to bounds[v + 1] belong to vector v."""

    bounds: Array
    steps: Array
    weights: Array


def split_excess(vectors: Array, dot: Dot) -> tuple[Array, Excess]:
    """What the dot product takes in the ordinary steps, and the rest."""
    fitting = dot.fitting(vectors)
    groups, count, lanes, _, depth = vectors.shape
    found = [(np.zeros(0, INT32), np.zeros(0, INT32), np.zeros((0, lanes, depth), dot.weights))]
    if fitting is not vectors:
        difference = (vectors - fitting).reshape(groups * count, lanes, -1, depth)
        owners, steps = np.nonzero(np.any(difference, axis=(1, 3)))
        rest = difference[owners, :, steps]
        while len(rest):
            taken = dot.fitting(rest)
            found.append((owners, steps, taken))
            left = (rest != taken).any(axis=(1, 2))
            owners, steps, rest = owners[left], steps[left], (rest - taken)[left]
    owners, steps, weights = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(owners, kind="stable")
    bounds = np.searchsorted(owners[order], np.arange(groups * count + 1)).astype(INT32)
    return fitting, Excess(bounds, steps[order], weights[order].astype(dot.weights))
