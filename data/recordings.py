"""Pictures and sounds that are already in memory, as from a camera or a microphone."""

import numpy as np
from numpy.typing import ArrayLike

from .. import Error
from .inputs.sounds import Sound
from .inputs.source import Source


def picture(pixels: ArrayLike, bgr: bool = False) -> Source:
    """From bytes as [height, width] or [height, width, 3]. `bgr` says that they are in OpenCV's order."""
    from PIL import Image

    from .inputs.images import Picture

    array = np.asarray(pixels)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)) or not array.size:
        raise Error(f"a picture is uint8[height, width] or uint8[height, width, 3], not {_described(array)}")
    return Picture("the picture", Image.fromarray(array[..., ::-1] if bgr and array.ndim == 3 else array))


def sound(samples: ArrayLike, rate: int) -> Source:
    """From floats between -1 and 1 or from int16, as [samples] or [samples, channels]."""
    array = np.asarray(samples)
    is_row_of_channels = array.ndim == 2 and array.shape[1] <= array.shape[0]
    if not (array.ndim == 1 or is_row_of_channels) or not (array.dtype.kind == "f" or array.dtype == np.int16):
        raise Error(f"a sound is floats or int16, as [samples] or [samples, channels], not {_described(array)}")
    values = array / np.float32(2**15) if array.dtype == np.int16 else array
    return Sound.of("the sound", values[:, None] if array.ndim == 1 else values, rate)


def _described(array: np.typing.NDArray[np.generic]) -> str:
    return f"{array.dtype}{list(array.shape)}"
