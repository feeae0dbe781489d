"""Helps the user to name the scaling of pixels where the model does not. It is only ever advice."""

from contextlib import suppress

import numpy as np

from .. import Error, Graph, compile
from .interface import Interface
from .results.yolo import yolox_output
from .shapes import picture_axes
from .values import real

CHOICES = "add --pixels 0..255, 0..1, -1..1 or imagenet, or --mean and --std"
ONCE = "armnn-convert stores the choice in the model"
RAW_BELOW, SCALED_ABOVE = 5, 25
"""Training keeps a first layer's outputs near 1. Unscaled pixels spread them less, or more, than these."""


def scaling_advice(interface: Interface, name: str) -> str:
    return f"{CHOICES}. {_likely(interface, name)}. {ONCE}"


def _likely(interface: Interface, name: str) -> str:
    if yolox_output(interface.example):
        return "Its output is laid out as YOLOX's, which takes --pixels 0..255 --bgr"
    graph = interface.graph()
    spread = _first_spread(graph, name) if graph else None
    if spread is not None and spread < RAW_BELOW:
        return "Its first layer's weights suit unscaled pixels, so try --pixels 0..255"
    axes = picture_axes(interface.inputs[name].shape) or {}
    if axes.get("C") == 1:
        custom = "grey pictures are mostly 0..1, and MNIST's digits are light on dark (--invert)"
    elif list(axes)[-1:] == ["C"]:
        custom = "with channels last, TensorFlow's MobileNets and MediaPipe take -1..1, and most others 0..1"
    else:
        custom = "with channels first, PyTorch's classifiers take imagenet, YOLOs 0..1, and face models mostly -1..1"
    if spread is not None and spread > SCALED_ABOVE:
        return f"Its first layer's weights suit scaled pixels: {custom}"
    return f"By custom, {custom}"


def _first_spread(graph: Graph, name: str) -> float | None:
    """By how much noise from 0 to 255 moves the values that reach the first nonlinearity after a convolution."""
    kinds = [node.layer.kind for node in graph.nodes]
    after = graph.nodes[kinds.index("Convolution2d") :] if "Convolution2d" in kinds else []
    node = next((node for node in after if node.layer.kind in ("Activation", "Pooling2d")), None)
    picture = graph.inputs[name]
    if node is None or picture.info.dtype.kind != "f" or node.inputs[0].info.quantization:
        return None
    noise = np.random.default_rng(0).uniform(0, 255, picture.info.example.shape).astype(picture.info.dtype)
    with suppress(Error), np.errstate(all="ignore"):
        stem = compile(Graph({name: picture}, {"sums": node.inputs[0]}), ["CpuRef"])
        moved, still = (stem.run({name: pixels})["sums"] for pixels in (noise, np.full_like(noise, 127.5)))
        return float(np.std(real(moved - still, stem.outputs["sums"])))
    return None
