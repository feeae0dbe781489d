"""Stands in for samples, where a scheme needs none and none are given."""

import numpy as np

from ..graph import Graph
from ..tensor import Array, TensorInfo
from .running import Sample
from .samples import MOST_BYTES, Samples, with_states

MEASURED = 8
FITTED = 32
RECTANGLES = 400


def made_up_samples(graph: Graph) -> Samples:
    """A ruined model shows on any input. Weights are fitted only to pictures, of which a likeness is easy to make."""
    random = np.random.default_rng(0)
    infos = {name: tensor.info for name, tensor in graph.inputs.items()}
    are_pictures = bool(infos) and all(map(_is_picture, infos.values()))
    fitted = min(FITTED, MOST_BYTES // sum(info.nbytes for info in infos.values())) if are_pictures else 0
    samples: list[Sample] = [
        [_picture(graph, name, random) if _is_picture(info) else _noise(info, random) for name, info in infos.items()]
        for _ in range(fitted + MEASURED)
    ]
    samples = with_states(graph, samples) if graph.states else samples
    return Samples(samples[:fitted], samples[fitted:], given=0, outliers=0)


def _is_picture(info: TensorInfo) -> bool:
    is_real = info.is_float or info.dtype == np.uint8
    return is_real and info.rank == 4 and 3 in (info.shape[1], info.shape[3]) and sorted(info.shape[1:])[1] >= 16


def _picture(graph: Graph, name: str, random: np.random.Generator) -> Array:
    """Rectangles of all sizes that hide one another have much the statistics of a photograph ("dead leaves")."""
    info = graph.inputs[name].info
    is_last = info.shape[3] == 3
    sizes = np.array(info.shape[1:3] if is_last else info.shape[2:])
    pixels = np.full((*sizes, 3), 128.0)
    for number in range(RECTANGLES):
        reach = sizes * random.uniform(0.2, 1, 2) / (1 + number) ** 0.6
        centre = sizes * random.random(2)
        (top, left), (bottom, right) = np.maximum([centre - reach, centre + reach + 1], 0).astype(int)
        colour = random.normal(120, 60) + random.normal(0, 25, 3)
        pixels[top:bottom, left:right] += random.uniform(0.2, 1) * (colour - pixels[top:bottom, left:right])
    pixels = (pixels + random.normal(0, 5, (*sizes, 1))).clip(0, 255)
    if info.is_float:
        mean, std = graph.metadata.normalization.get(name, (127.5, 127.5))
        pixels = (pixels - mean) / std
    return np.broadcast_to(pixels if is_last else pixels.transpose(2, 0, 1), info.shape).astype(info.dtype, order="C")


def _noise(info: TensorInfo, random: np.random.Generator) -> Array:
    """Ones are valid as most kinds of integer: tokens, masks and counts."""
    return np.asarray(random.uniform(-1, 1, info.shape) if info.is_float else np.ones(info.shape), info.dtype)
