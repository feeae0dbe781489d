"""Pictures, resized, laid out and scaled for a model's input."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ... import Error
from ..shapes import Declared, Shape, shown
from ..values import Array, is_integer, stored
from .source import Wanted

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
MODES = {1: "L", 3: "RGB"}
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

Numbers = tuple[float, ...]


@dataclass(frozen=True)
class Picture:
    origin: str
    image: Image.Image

    def shape_for(self, name: str, declared: Declared) -> Shape:
        """The declared shape, with the picture's own size where that is open."""
        layout = self._layout(name, declared)
        own = {"N": 1, "C": 3, "H": self.image.height, "W": self.image.width}
        sizes = zip(layout, declared or (), strict=True)
        return tuple(size if isinstance(size, int) else own[axis] for axis, size in sizes)

    def values_for(self, wanted: Wanted) -> tuple[Array, list[str]]:
        info, layout = wanted.info, self._layout(wanted.name, wanted.info.shape)
        sizes = dict(zip(layout, info.shape, strict=True))
        image = self.image.convert(MODES[sizes["C"]]).resize((sizes["W"], sizes["H"]), Image.Resampling.BILINEAR)
        pixels = np.asarray(image, np.float32).reshape(image.height, image.width, -1)
        pixels, colours = (pixels[..., ::-1], "BGR") if wanted.preparation.bgr else (pixels, "RGB")
        steps = [f"resized from {self.image.width}x{self.image.height}"] * (image.size != self.image.size)
        steps += [colours if sizes["C"] == 3 else "grey", layout]

        if _takes_pixels(wanted):
            shift = 128 if info.dtype == np.int8 else 0
            steps.append("pixels - 128" if shift else "pixels as they are")
            return _laid_out(pixels - shift, layout, info.shape).astype(info.dtype), steps
        mean, std, basis = _scaling(wanted, layout, sizes["C"])
        scaled = (pixels - np.array(mean, np.float32)) / np.array(std, np.float32)
        centred = f"(pixels - {_listed(mean)})" if any(mean) else "pixels"
        steps += [f"{centred} / {_listed(std)}{basis}", *["quantized"] * bool(info.quantization)]
        return stored(_laid_out(scaled, layout, info.shape), info), steps

    def _layout(self, name: str, shape: Declared) -> str:
        """The first usual order of axes that has 1 or 3 channels."""
        for layout in ("NHWC", "NCHW", "CHW", "HWC"):
            if shape and len(shape) == len(layout) and shape[layout.index("C")] in MODES and 0 not in shape:
                return layout
        raise Error(
            f"{self.origin} is a picture, but input {name!r} is {shown(shape)}, with no height, width and 1 or 3 "
            "channels; give its values as a .npy file, or set open sizes with --shape"
        )


def _takes_pixels(wanted: Wanted) -> bool:
    """An 8-bit input was calibrated on pictures, so its range is theirs whatever it stands for."""
    info, preparation = wanted.info, wanted.preparation
    return (
        is_integer(info)
        and (info.dtype.itemsize == 1 or not info.quantization)
        and not (preparation.mean or preparation.std)
    )


def _scaling(wanted: Wanted, layout: str, channels: int) -> tuple[Numbers, Numbers, str]:
    """The user's mean and std, else the model's, else the custom of the framework that such an input comes from."""
    mean, std = wanted.preparation.mean, wanted.preparation.std
    if mean or std:
        if (count := max(len(mean), len(std))) > channels:
            raise Error(f"--mean or --std has {count} numbers, but input {wanted.name!r} is grey and takes one")
        return mean or (0,), std or (1,), ""
    mean, std = wanted.metadata.normalization.get(wanted.name, ((), ()))
    if {len(mean), len(std)} <= {1, channels}:
        return mean, std, " (from the model's metadata)"
    guess = " (a guess: see --mean and --std)"
    if channels == 1:
        return (0,), (255,), guess
    order = -1 if wanted.preparation.bgr else 1
    return (
        ((127.5,), (127.5,), guess) if layout.endswith("C") else (IMAGENET_MEAN[::order], IMAGENET_STD[::order], guess)
    )


def _laid_out(pixels: Array, layout: str, shape: Shape) -> Array:
    return np.broadcast_to(pixels if layout.endswith("C") else pixels.transpose(2, 0, 1), shape).copy()


def _listed(numbers: Numbers) -> str:
    text = ", ".join(f"{number:g}" for number in numbers)
    return text if len(numbers) == 1 else f"[{text}]"


def read_image(path: Path, content: bytes) -> Image.Image | None:
    """The picture, if it is one, as a viewer shows it: upright, 8 bits a channel, white where it is transparent."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = ImageOps.exif_transpose(Image.open(io.BytesIO(content), formats=FORMATS))
    except UnidentifiedImageError:
        return None
    # Pillow's decoders raise many kinds of exception on a damaged file.
    except Exception as error:
        raise Error(f"{path}: cannot be read as a picture: {error}") from error
    if image.mode in ("F", "LAB") or (image.mode == "I" and not content.startswith(b"P")):
        raise Error(f"{path}: pixels of the kind {image.mode} have no one scale; give the values as a .npy file")
    if image.mode.startswith("I"):
        # Pillow would clip 16 bits to 8, not scale them.
        return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image
