"""Reads pictures as a viewer shows them: upright, white where they are transparent, and with all their pages."""

import io
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from ... import Error
from ..shapes import Declared, Shape
from ..values import Array
from .images import DEEP_LEVELS, Picture
from .source import Feed, Place, Source, Wanted

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
NEW_SUBFILE_TYPE, PREVIEW_OR_MASK = 254, 0b101
"""A TIFF tag, and its bits for a page that belongs to another."""
DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
"""Pillow's names for 16-bit colour by byte order: big, little and native."""
OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


@dataclass(frozen=True)
class Pages:
    """The pages of a TIFF file, or the frames of an animation. Each is decoded when its turn comes."""

    origin: str
    content: bytes
    frames: list[int]
    first: Picture

    def __len__(self) -> int:
        return len(self.frames)

    def shape_for(self, name: str, declared: Declared) -> Shape:
        return self.first.shape_for(name, declared)

    def feed(self, wanted: Wanted) -> Feed:
        raise Error(f"{self.origin} has {len(self):,} pages, but one picture is needed here; save each as a file")

    def pieces(self) -> Iterator[tuple[Place, Source]]:
        file = _opened(self.content)
        for number, frame in enumerate(self.frames, 1):
            with _decoding(self.origin):
                file.seek(frame)
                picture = _read_page(f"{self.origin}, page {number}", file, self.content)
            yield {"page": number}, picture


def read_pictures(origin: str, content: bytes) -> Picture | Pages | None:
    """None if the file is no picture."""
    with _decoding(origin):
        try:
            file = _opened(content)
        except UnidentifiedImageError:
            return None
        frames = _frames_of(file)
        file.seek(frames[0])
        first = _read_page(origin, file, content)
    return Pages(origin, content, frames, first) if len(frames) > 1 else first


def as_shown(origin: str, image: Image.Image, low_bytes: Image.Image | None = None) -> Picture:
    """Pillow has 16-bit colour only as two images, of its high and its low bytes."""
    image = ImageOps.exif_transpose(image)
    if image.mode in ("F", "LAB", "I"):
        raise Error(f"{origin}: pixels of the kind {image.mode} have no one scale; give the values as a .npy file")
    if image.mode.startswith("I;16"):
        return _deep(origin, np.asarray(image)[..., None])
    if low_bytes:
        return _deep(origin, np.asarray(image, np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(low_bytes)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return Picture(origin, image)


def _deep(origin: str, pixels: Array) -> Picture:
    if pixels.shape[2] == 4:
        opacity = pixels[..., 3:] / np.float32(65535)
        pixels = pixels[..., :3] * opacity + 65535 * (1 - opacity)
    shallow = np.rint(pixels / np.float32(DEEP_LEVELS)).astype(np.uint8)
    return Picture(origin, Image.fromarray(shallow[..., 0] if shallow.shape[2] == 1 else shallow), pixels)


def _opened(content: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(content), formats=FORMATS)


@contextmanager
def _decoding(origin: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Error:
        raise
    # Pillow's decoders raise many kinds of exception on a damaged file.
    except Exception as error:
        raise Error(f"{origin}: cannot be read as a picture: {error}") from error


def _frames_of(file: ImageFile.ImageFile) -> list[int]:
    if file.format == "MPO":  # A camera's JPEG, whose further images are previews and depth maps.
        return [0]
    if file.format != "TIFF":
        return list(range(getattr(file, "n_frames", 1)))
    kinds = (page.getexif().get(NEW_SUBFILE_TYPE, 0) for page in ImageSequence.Iterator(file))
    return [frame for frame, kind in enumerate(kinds) if not kind & PREVIEW_OR_MASK] or [0]


def _read_page(origin: str, file: ImageFile.ImageFile, content: bytes) -> Picture:
    if file.format == "PPM" and file.mode == "I":
        return _deep(origin, np.asarray(file)[..., None])
    return as_shown(origin, file, _low_bytes(file, content))


def _low_bytes(file: ImageFile.ImageFile, content: bytes) -> Image.Image | None:
    """Pillow keeps the high bytes of 16-bit colour. Told the other byte order, it keeps the low ones."""

    def swapped(argument: object) -> object:
        if isinstance(argument, tuple):
            return tuple(map(swapped, argument))
        match = isinstance(argument, str) and DEEP_COLOUR.fullmatch(argument)
        return match[1] + OTHER_ORDER[match[2]] if match else argument

    if all(swapped(tile.args) == tile.args for tile in file.tile):
        return None
    again = _opened(content)
    again.seek(file.tell())
    again.tile = [tile._replace(args=swapped(tile.args)) for tile in again.tile]  # type: ignore[arg-type]
    return again
