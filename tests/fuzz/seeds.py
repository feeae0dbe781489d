"""The valid files that mutants are made from: the other tests' cases, and small inputs of every kind."""

import contextlib
import io
import pkgutil
import wave
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tflite
from onnx import numpy_helper
from PIL import Image

import armnn
from armnn.core.layers import Softmax
from armnn.data import Settings, annotate
from support import armnn_cases, onnx_models, tflite_cases, tflite_models
from support.graphs import build, graph_of, quantized, variable
from support.random_graphs import random_graph

from .trials import try_input, try_model

KINDS = ("tflite", "onnx", "armnn", "inputs", "open")


@dataclass(frozen=True)
class Seed:
    suffix: str
    content: bytes
    trial: Callable[[Path], str] = try_model


def all_seeds(kinds, folder, models=None):
    """By kind. `folder` is for files on the way, and `models` holds more seeds."""
    makers = {"tflite": _tflite, "onnx": _onnx, "armnn": _armnn, "inputs": _inputs, "open": _open}
    seeds = {kind: list(makers[kind](np.random.default_rng(0), folder)) for kind in kinds}
    for kind, found in seeds.items():
        found += [Seed(path.suffix, path.read_bytes()) for path in sorted(models.glob(f"*.{kind}") if models else ())]
    return seeds


def _tflite(rng, folder):
    for case in tflite_cases.CASES:
        for tested in case.needs[:2]:
            yield Seed(".tflite", case.built(tested, rng)[0])
    graph = tflite_models.Subgraph([x := tflite_models.tensor((1, 3))])
    graph.giving(graph.add("ABS", x))
    yield from [Seed(".tflite", tflite_models.with_metadata(graph, "a\nb\nc", [1, 2, 3], [4], 8000))] * 10


def _onnx(rng, folder):
    for module in pkgutil.iter_modules([Path(__file__).parent.parent / "onnx_parser"]):
        for cases in vars(import_module(f"onnx_parser.{module.name}")).values():
            for case in cases if isinstance(cases, list) else ():
                if isinstance(case, onnx_models.Case):
                    yield Seed(".onnx", case.build(rng)[0].SerializeToString())


def _open(rng, folder):
    """The same cases, with the axes of one size left open in all their inputs."""
    for seed in _onnx(rng, folder):
        model = onnx.load_from_string(seed.content)
        axes = [axis for x in model.graph.input for axis in x.type.tensor_type.shape.dim]
        for axis in _of_one_size(axes, [axis.dim_value for axis in axes], rng):
            axis.dim_param = "open"
        yield Seed(".onnx", model.SerializeToString())
    for seed in _tflite(rng, folder):
        model = tflite.ModelT.InitFromPackedBuf(seed.content)
        inputs = [model.subgraphs[0].tensors[index] for index in model.subgraphs[0].inputs]
        for x in inputs:
            x.shapeSignature = list(x.shape)
        axes = [(x, axis) for x in inputs for axis in range(len(x.shape))]
        for x, axis in _of_one_size(axes, [x.shape[axis] for x, axis in axes], rng):
            x.shapeSignature[axis] = -1
        yield Seed(".tflite", tflite_models.packed(model))


def _of_one_size(axes, sizes, rng):
    chosen = rng.choice([size for size in sizes if size > 1] or [1])
    return [axis for axis, size in zip(axes, sizes, strict=True) if size == chosen]


def _armnn(rng, folder):
    graphs = [random_graph(seed, dtype) for seed in range(10) for dtype in (np.float32, np.int8)]
    for case in armnn_cases.CASES:
        graphs += armnn_cases.graphs_of(case, rng, ["float32", "int8", "bool"]).values()
    for index, graph in enumerate(graphs):
        armnn.save(graph, folder / "seed.armnn")
        with contextlib.suppress(armnn.Error):
            armnn.save(graph, folder / "seed.armnn", armnn.RELEASES[index % len(armnn.RELEASES)])
        yield Seed(".armnn", (folder / "seed.armnn").read_bytes())


def _inputs(rng, folder):
    pixels = rng.integers(0, 256, (4, 5, 3), np.uint8)
    values, picture = (pixels[None] / 255).astype(np.float32), Image.fromarray(pixels)
    tensors = [
        (".raw", values.tobytes()),
        (".pb", numpy_helper.from_array(values, "0").SerializeToString()),
        (".npy", _written(np.save, values)),
        (".npy", _written(np.save, np.asfortranarray(values).astype(">f8"))),
        (".npz", _written(np.savez, values)),
        (".npz", _written(np.savez_compressed, x=values)),
        (".txt", _written(np.savetxt, values.ravel(), "%.2f")),
        (".csv", _written(np.savetxt, values.reshape(4, -1), "%.2e", ",")),
        *((f".{kind}", _written(picture.save, kind)) for kind in ("png", "jpeg", "bmp", "gif", "ppm", "tiff", "webp")),
        *((".png", _written(picture.convert(mode).save, "png")) for mode in ("P", "LA", "RGBA")),
    ]
    image, sound = _model(folder / "image.armnn", values.shape), _model(folder / "sound.armnn", (1, 16))
    narrow = _model(folder / "narrow.armnn", values.shape, quantized(np.int8, 1 / 128))
    for suffix, content in tensors:
        yield Seed(suffix, content, partial(try_input, arguments=image))
        if suffix != ".raw":
            yield Seed(suffix, content, partial(try_input, arguments=[*narrow, "-q"]))
    for width in (1, 2, 3):
        yield Seed(".wav", _written(_write_sound, width, rng.bytes(16 * width)), partial(try_input, arguments=sound))
    for line in ("class {}\n", "{} name\r\n"):
        labels = "".join(map(line.format, range(16))).encode()
        yield Seed(".txt", labels, partial(try_input, arguments=[*sound, "--labels"]))


def _model(path, shape, encoding=np.float32):
    """The arguments that run it."""
    x = variable(shape, encoding)
    graph = graph_of(x, build.add(Softmax(len(shape) - 1), x))
    armnn.save(annotate(graph, Settings(pixels="-1..1")) if len(shape) == 4 else graph, path)
    return [str(path), "-c", "CpuRef"]


def _written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def _write_sound(file, width, frames):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, width, 16000, 0, "NONE", ""))
        sound.writeframes(frames)
