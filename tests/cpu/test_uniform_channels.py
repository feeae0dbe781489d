"""Channels that are the same at every pixel are multiplied once, where that gives the same result."""

import pytest

from armnn.core.layers import BroadcastTo, Concat, Convolution2d, Resize, ResizeMethod

PLAIN = Convolution2d()
STRETCHES = [Resize((6, 7), ResizeMethod.BILINEAR), BroadcastTo((2, 6, 7, 5))]


def multiplies_saved(cases, stretch, place=0, layer=PLAIN, window=1, pixels=1):
    parts = [cases.input((2, 6, 7, 3)), cases.input((2, 6, 7, 4))]
    parts.insert(place, cases.add(stretch, cases.input((2, pixels, 1, 5))))
    x = cases.add(Concat(3), *parts)
    y = cases.weighted(layer, x, (8, window, window, 12 // layer.groups), "float32")
    (profile,) = cases.check().profile(cases.feeds)
    return y.info.size * window**2 * 12 // layer.groups - sum(timing.multiplies for timing in profile.timings)


@pytest.mark.parametrize(("stretch", "place"), [(STRETCHES[0], 0), (STRETCHES[0], 2), (STRETCHES[1], 1)])
def test_a_stretched_pixel_is_multiplied_once(cases, stretch, place):
    assert multiplies_saved(cases, stretch, place) == 2 * (6 * 7 - 1) * 5 * 8


def test_a_stride_leaves_the_pixel_whole(cases):
    assert multiplies_saved(cases, STRETCHES[0], layer=Convolution2d(stride=(2, 2))) == 2 * (3 * 4 - 1) * 5 * 8


@pytest.mark.parametrize(
    "near_miss",
    [
        {"layer": Convolution2d(padding=((1, 0), (0, 0)))},
        {"layer": Convolution2d(groups=2)},
        {"window": 2},
        {"pixels": 2},
    ],
)
def test_other_convolutions_stay_whole(cases, near_miss):
    assert multiplies_saved(cases, STRETCHES[0], **near_miss) == 0
