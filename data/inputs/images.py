"""Pictures, resized, laid out and scaled for a model's input."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ... import Error, TensorInfo
from ..regions import Region
from ..shapes import Declared, Shape, picture_layout, shown
from ..values import Array, stored
from .scaling import scaled
from .source import Feed, Wanted

MODES = {1: "L", 3: "RGB"}
LUMA = (0.299, 0.587, 0.114)
"""What Pillow, too, weighs red, green and blue by."""
LETTERBOX_GREY = 114
"""The YOLO family is trained with this border."""
DEEP_LEVELS = 257
"""Of 16 bits, for each of 8."""
RESIZED = {"crop": "cropped and resized", "letterbox": "letterboxed", "stretch": "resized"}


@dataclass(frozen=True)
class Picture:
    origin: str
    image: Image.Image
    deep: Array | None = None
    """Its 16-bit pixels if it has those, with their channels last."""

    def shape_for(self, name: str, declared: Declared) -> Shape:
        """The declared shape, with the picture's own size where that is open."""
        layout = self._layout(name, declared)
        own = {"N": 1, "C": 3, "H": self.image.height, "W": self.image.width}
        sizes = zip(layout, declared or (), strict=True)
        return tuple(size if isinstance(size, int) else own[axis] for axis, size in sizes)

    def feed(self, wanted: Wanted) -> Feed:
        name, info = wanted.name, wanted.info
        settings, metadata = wanted.settings, wanted.interface.metadata
        layout = self._layout(name, info.shape)
        sizes = dict(zip(layout, info.shape, strict=True))
        size = sizes["W"], sizes["H"]
        resize = settings.resize or metadata.resize.get(name, wanted.usual_resize)
        if resize not in RESIZED:
            raise Error(f"the model asks to resize pictures by {resize!r}, which is not known here; give --resize")
        bgr = metadata.bgr.get(name, False) if settings.bgr is None else settings.bgr
        invert = metadata.invert.get(name, False) if settings.invert is None else settings.invert

        region = Region.of(resize, self.image.size, size)
        planes = [np.asarray(_resized(image, region, size), np.float32) for image in self._images(sizes["C"])]
        pixels = np.dstack(planes)[..., :: -1 if bgr else 1]
        values, scaling = self._stored(255 - pixels if invert else pixels, wanted, bgr)

        how = RESIZED["stretch" if region == Region() else resize]
        steps = [f"{how} from {self.image.width}x{self.image.height}"] * (size != self.image.size)
        steps += ["grey" if sizes["C"] == 1 else "BGR" if bgr else "RGB", *["inverted"] * invert, layout, *scaling]
        laid_out = values if layout.endswith("C") else values.transpose(2, 0, 1)
        return Feed(np.broadcast_to(laid_out, info.shape).copy(), self, steps, region)

    def _layout(self, name: str, shape: Declared) -> str:
        if layout := picture_layout(shape):
            return layout
        raise Error(
            f"{self.origin} is a picture, but input {name!r} is {shown(shape)}, with no height, width and 1 or 3 "
            "channels; give its values as a .npy file, or set open sizes with --shape"
        )

    def _images(self, channels: int) -> list[Image.Image]:
        """Those that together hold the channels, from 0 to 255. Pillow keeps fractions only in a single one."""
        if self.deep is None:
            return [self.image.convert(MODES[channels])]
        pixels = self.deep.astype(np.float32) / DEEP_LEVELS
        if pixels.shape[2] > channels:
            pixels = pixels @ np.array(LUMA, np.float32)[:, None]
        return [Image.fromarray(pixels[..., channel % pixels.shape[2]]) for channel in range(channels)]

    def _stored(self, pixels: Array, wanted: Wanted, bgr: bool) -> tuple[Array, list[str]]:
        takes_16_bits = wanted.info == TensorInfo(wanted.info.shape, np.dtype(np.uint16))
        if self.deep is not None and takes_16_bits and not wanted.settings.scales_pixels:
            return stored(pixels * DEEP_LEVELS, wanted.info), ["16-bit pixels as they are"]
        return scaled(pixels, wanted, bgr)


def _resized(image: Image.Image, region: Region, size: tuple[int, int]) -> Image.Image:
    if max(region.width, region.height) <= 1:
        corners = region.to_picture(np.array([[0, 0], [1, 1]])).clip(0, 1) * image.size
        return image.resize(size, Image.Resampling.BILINEAR, tuple(corners.ravel()))
    width, height = round(size[0] / region.width), round(size[1] / region.height)
    canvas = Image.new(image.mode, size, (LETTERBOX_GREY,) * 3 if image.mode == "RGB" else LETTERBOX_GREY)
    corner = round(-region.left * width), round(-region.top * height)
    canvas.paste(image.resize((width, height), Image.Resampling.BILINEAR), corner)
    return canvas
