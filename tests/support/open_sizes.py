"""Holds a model whose sizes are open to the same model loaded with each run's exact shapes."""

import numpy as np

import armnn
from armnn.core.errors import InputError
from support.graphs import assert_same

GROWTHS = (6, 7, 13)
"""Added to each open size in turn. Even and odd ones, since strides tell them apart."""


def variant_count(network):
    return len(network._variants.loaded)


def resized(feeds, sizes, rng):
    """Each axis whose size is a key gets that key's value. The elements are drawn from the old ones."""
    return {
        name: rng.choice(x.ravel(), [sizes.get(size, size) for size in x.shape]) if x.ndim and x.size else x
        for name, x in feeds.items()
    }


def exact_outputs(path, feeds):
    """None if the model cannot take these."""
    try:
        graph = armnn.load(path, {name: x.shape for name, x in feeds.items()})
        return armnn.compile(graph, ["CpuRef"], threads=1).run(feeds)
    except armnn.Error:
        return None


def free_sizes(path, feeds, rng):
    """Those that can change in all the inputs at once, and the model still runs."""
    sizes = sorted({size for x in feeds.values() for size in x.shape if size > 1})
    return [size for size in sizes if exact_outputs(path, resized(feeds, {size: size + GROWTHS[1]}, rng))]


def variants_for_growth(path, feeds, free, rng, backend, tolerance):
    """Runs larger sizes, then 0 and 1. Gives how many variants the larger ones took."""
    network = armnn.compile(armnn.load(path), [backend], threads=1)
    before = variant_count(network)
    for growth in GROWTHS:
        assert_like_exact(network, path, resized(feeds, {size: size + growth for size in free}, rng), tolerance)
    made = variant_count(network) - before
    for small in (0, 1, 2):
        assert_like_exact(network, path, resized(feeds, {rng.choice(free): small}, rng), tolerance)
    return made


def assert_like_exact(network, path, feeds, tolerance):
    expected = exact_outputs(path, feeds)
    try:
        actual = network.run(feeds)
    except InputError:
        assert expected is None, f"only the open model refuses {[x.shape for x in feeds.values()]}"
        return
    assert expected is not None, f"only the open model takes {[x.shape for x in feeds.values()]}"
    for ours, theirs in zip(actual.values(), expected.values(), strict=True):
        assert_same(*(np.stack([x.real, x.imag]) if x.dtype.kind == "c" else x for x in (ours, theirs)), tolerance)


def assert_one_variant_serves(path, runs, oracle, backend, most=1):
    """`oracle` gives the outputs for a run's inputs."""
    network = armnn.compile(armnn.load(path), [backend], threads=1)
    for feeds in runs:
        for ours, theirs in zip(network.run(feeds).values(), oracle(feeds), strict=True):
            assert_same(ours, theirs, 1e-5)
    assert variant_count(network) <= most
    return network
