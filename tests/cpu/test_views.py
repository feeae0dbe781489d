import itertools
import math

import numpy as np

from armnn.core.backends.views import Buffer, View


def test_a_view_is_reshaped_wherever_numpy_needs_no_copy():
    places = np.arange(1000)
    sources = [
        places[:24].reshape(2, 3, 4).transpose(2, 0, 1),
        places[:48].reshape(2, 3, 1, 8)[..., 2:6],
        places[:48:2].reshape(6, 4)[::-1],
        np.broadcast_to(places[:4], (2, 3, 4)),
        np.broadcast_to(places[:6].reshape(6, 1, 1), (6, 2, 2)),
    ]
    shapes = [shape for shape in itertools.product((1, 2, 3, 4, 6, 8, 12, 24), repeat=4) if math.prod(shape) == 24]
    for source, shape in itertools.product(sources, shapes):
        strides = tuple(stride // places.itemsize for stride in source.strides)
        view = View(Buffer(places.nbytes, None), places.dtype, source.shape, strides).reshaped(shape)
        expected = source.reshape(shape)
        assert (view is not None) == np.shares_memory(expected, places)
        if view:
            reached = source.flat[0] + np.tensordot(view.strides, np.indices(shape), 1)
            np.testing.assert_array_equal(reached, expected)
