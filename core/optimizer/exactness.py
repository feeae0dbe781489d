"""Tells weights that were written by hand from those that were learnt.

Sums with the first kind are often exact, and models rely on that: they count the pixels of a mask, compare the count
or round it. A rewrite that rounds differently must leave such layers alone.
"""

import numpy as np

from ..tensor import Array

FINEST_STEP = 2.0**-12
"""Whole numbers and the fractions of a binomial blur are multiples of this. Learnt weights never all are."""

_GLANCE = 16
"""So many weights tell that nearly any learnt filter is one, which spares reading the others."""


def has_exact_filter(filters: Array) -> bool:
    """Whether any row of these weights, unless it is all zeros, has only round numbers or numbers of one size."""
    suspects = filters[_are_plain(filters[:, :_GLANCE])]
    return bool((_are_plain(suspects) & suspects.any(axis=1)).any())


def _are_plain(filters: Array) -> Array:
    sizes = np.abs(filters)
    with np.errstate(invalid="ignore"):
        are_round = (np.fmod(sizes, FINEST_STEP) == 0).all(axis=1)
    are_alike = ((sizes == 0) | (sizes == sizes.max(axis=1, keepdims=True, initial=0))).all(axis=1)
    return np.asarray(are_round | are_alike)


def are_powers_of_two(factors: Array | float) -> bool:
    """Multiplying by these rounds nothing."""
    return bool((np.abs(np.frexp(factors)[0]) == 0.5).all())
