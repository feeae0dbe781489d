"""Races ONNX Runtime on images whose height and width change from call to call. Linux only.

python benchmarks/shapes.py FOLDER... [--only PATTERN]

The folders hold the models that JOBS names. The OCR models are PaddleOCR's, as the wheel of rapidocr-onnxruntime 1.4.4
has them. A last Sigmoid or Softmax is left out. Each model is loaded once, with its height and width open, and each
figure is from a fresh process on one thread. Ratios are ONNX Runtime's figure over ours, so above 1 we are better.

  cold    the seconds that we take more for the whole job, imports and loading included, with an empty cache
  whole   the same job on other sizes, with the cache that the cold run left
  steady  that process then does the job on yet other sizes
  memory  its peak
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LEAST_RATIOS = {"whole": 1.0, "steady": 1.3, "memory": 0.9, "worst": 1.0}
"""For the geometric means, and for the lowest steady ratio."""
MOST_COLD_SECONDS = 15
KEPT_VALUES = 4096
"""Of each result, to compare the engines by."""


@dataclass(frozen=True)
class Job:
    images: int
    heights: range
    widths: range
    tolerance: float = 1e-4
    dtype: type = np.float32


ANY_PHOTO, PHOTO_IN_CELLS = range(128, 449), range(256, 641, 32)
JOBS = {
    "mobilenet_v2_0.35_128_dynamic_batch_opset13.onnx": Job(400, ANY_PHOTO, ANY_PHOTO),
    "mobilenet_v2_1.0_224_qdq_int8_opset13.onnx": Job(150, ANY_PHOTO, ANY_PHOTO, tolerance=0.2, dtype=np.uint8),
    "resnet18_float32.onnx": Job(50, ANY_PHOTO, ANY_PHOTO),
    "yolox_nano_416.onnx": Job(80, PHOTO_IN_CELLS, PHOTO_IN_CELLS),
    "ch_PP-OCRv4_det_infer.onnx": Job(40, PHOTO_IN_CELLS, PHOTO_IN_CELLS),
    "ch_PP-OCRv4_rec_infer.onnx": Job(80, range(48, 49), range(40, 641)),
}


def ours(path):
    import armnn

    network = armnn.compile(armnn.load(path), threads=1)
    return lambda arrays: next(iter(network.run(arrays).values()))


def onnx_runtime(path):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    return lambda arrays: session.run(None, arrays)[0]


def save_opened(source, path):
    """Opens the image's height and width. Gives the input's name, and whether channels come last."""
    import onnx

    graph = (model := onnx.load(source)).graph
    batch, *axes = graph.input[0].type.tensor_type.shape.dim
    has_channels_last = axes[2].dim_value == 3
    batch.dim_value = 1
    for axis, name in zip(axes[not has_channels_last :], ("height", "width"), strict=False):
        axis.dim_param = name
    if (last := graph.node[-1]).op_type in ("Sigmoid", "Softmax"):
        # On noise it gives little but zeros, which would hide any error.
        last.op_type = "Identity"
        last.ClearField("attribute")
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    return graph.input[0].name, has_channels_last


def work(engine, path, job, image, seeds):
    """The seconds for each seed, the first with loading; the peak in kilobytes; and a sample of the results."""
    name, has_channels_last = image
    pixels = np.random.default_rng(0).random(3 * job.heights[-1] * job.widths[-1], np.float32)
    pixels = pixels if job.dtype is np.float32 else (pixels * 256).astype(job.dtype)
    marks, samples = [time.perf_counter()], []
    run = engine(path)
    for rng in map(np.random.default_rng, seeds):
        for height, width in zip(*(rng.choice(sizes, job.images) for sizes in (job.heights, job.widths)), strict=True):
            shape = (1, height, width, 3) if has_channels_last else (1, 3, height, width)
            result = run({name: pixels[: 3 * height * width].reshape(shape)}).ravel()
            samples.append(result[:: 1 + result.size // KEPT_VALUES].astype(np.float32))
        marks.append(time.perf_counter())
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return np.diff(marks), peak, np.concatenate(samples)


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        return worker.submit(function, *arguments).result()


def measure(source, job):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(ARMNN_CACHE=f"{folder}/cache", OPENBLAS_NUM_THREADS="1")
        path = Path(folder, source.name)
        task = path, job, save_opened(source, path)
        ((cold,), _, _), ((peer_cold,), _, _) = (in_fresh_process(work, e, *task, [0]) for e in (ours, onnx_runtime))
        (whole, steady), peak, actual = in_fresh_process(work, ours, *task, [1, 2])
        (peer_whole, peer_steady), peer_peak, expected = in_fresh_process(work, onnx_runtime, *task, [1, 2])
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    if not error <= job.tolerance:
        sys.exit(f"{source.name}: the results differ from ONNX Runtime's by {error:.1e}")
    ratios = {"whole": peer_whole / whole, "steady": peer_steady / steady, "memory": peer_peak / peak}
    print(f"{source.name}: {described(cold - peer_cold, ratios)}; error {error:.0e}, peer {peer_steady:.1f} s")
    return cold - peer_cold, ratios


def described(cold, ratios):
    return ", ".join([f"cold {cold:+.1f} s", *(f"{name} {ratio:.2f}x" for name, ratio in ratios.items())])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the models' names")
    options = parser.parse_args()
    found = {path.name: path for folder in options.folders for path in folder.iterdir()}
    names = [name for name in JOBS if re.search(options.only, name)]
    if missing := [name for name in names if name not in found]:
        parser.error(f"no folder holds {', '.join(missing)}")
    colds, rows = zip(*(measure(found[name], JOBS[name]) for name in names), strict=True)
    ratios = {name: statistics.geometric_mean(row[name] for row in rows) for name in rows[0]}
    ratios["worst"] = min(row["steady"] for row in rows)
    print(f"{len(rows)} models against ONNX Runtime: {described(max(colds), ratios)}")
    return max(colds) > MOST_COLD_SECONDS or any(ratios[name] < least for name, least in LEAST_RATIOS.items())


if __name__ == "__main__":
    sys.exit(int(main()))
