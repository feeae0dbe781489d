"""The kernels that only open sizes call for, here on fixed ones, so that they also run as an export."""

import numpy as np
import pytest

from armnn.core.backends.cpu.rewrites import rows
from armnn.core.layers import Cumulative, Positions, ReduceOperation, Sizes


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_running_sums_and_products(cases, target, monkeypatch, dtype):
    monkeypatch.setattr(rows, "is_open", lambda _: True)
    operations, either = [ReduceOperation.SUM, ReduceOperation.PROD], [False, True]
    for parameters in cases.mixed(operations, range(3), either, either, count=6):
        cases.add(Cumulative(*parameters), cases.input((3, 5, 7), dtype, cases.rng.integers(-3, 4, (3, 5, 7))))
    (partition,) = cases.check(target).profile(cases.feeds)
    assert [timing.kernel for timing in partition.timings].count("Accumulate") == 6


def test_sizes_and_positions(cases, target, monkeypatch):
    for kind in (Sizes, Positions):
        monkeypatch.setattr(kind, "follows_from_shapes", False)  # Else they are folded into constants.
    for layer in (Sizes((2, -5, 2**40)), *map(Positions, (1, 4, 35))):
        cases.add(layer)
    (partition,) = cases.check(target).profile(cases.feeds)
    assert {timing.kernel for timing in partition.timings} == {"StoreSizes", "StorePositions"}
