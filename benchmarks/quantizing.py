"""Times `armnn-convert --quantize int8` from an empty cache, and races its result against a ready-made 8-bit file.

python benchmarks/quantizing.py MODEL PHOTOS [--pictures 100] [--pixels imagenet] [--ready-made FILE]

The samples are seeded crops of the photos. An ONNX model is also given to ONNX Runtime's quantizer, whose result is
the ready-made file unless another is named. Linux only.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np
from PIL import Image

import armnn
from armnn import data


def write_crops(photos, folder, count):
    rng, files = np.random.default_rng(0), sorted(photos.iterdir())
    folder.mkdir()
    for number in range(count):
        photo = Image.open(files[number % len(files)]).convert("RGB")
        box = (*rng.uniform(0, 0.25, 2) * photo.size, *rng.uniform(0.75, 1, 2) * photo.size)
        photo.crop(box).save(folder / f"{number}.jpg")


def ours(model, pictures, pixels, out, ends):
    from armnn.cli.convert import main

    os.environ["ARMNN_CACHE"] = str(out.parent / "cache")
    options = ["--quantize", "int8", "--calibrate", pictures, f"--pixels={pixels}", "--ends", ends]
    try:
        main.main([str(word) for word in (model, out, *options)])
    except SystemExit as status:
        assert not status.code


def onnx_runtime(model, pictures, pixels, out, ends):
    from onnxruntime import quantization

    samples = iter(data.Preparer(armnn.load(model), data.Settings(pixels=pixels)).folder(pictures))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(map(dict, samples), None)

    quantization.quant_pre_process(model, out, skip_symbolic_shape=True)
    quantization.quantize_static(out, out, Reader(), per_channel=True)


def measured(quantizer, *arguments):
    start = perf_counter()
    quantizer(*arguments)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def in_a_new_process(quantizer, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        seconds, busy, megabytes = worker.submit(measured, quantizer, *arguments).result()
    print(f"{quantizer.__name__}: {seconds:.0f} s, {busy:.0f} s of processor time, peak {megabytes:.0f} MB")


def best_milliseconds(paths, rounds=200):
    """They take turns, so that all meet the same disturbances."""
    networks = [armnn.compile(armnn.load(path), ["CpuAcc"], threads=1) for path in paths]
    inputs = [{name: np.ones(info.shape, info.dtype) for name, info in each.inputs.items()} for each in networks]
    best = [np.inf] * len(paths)
    for _ in range(rounds):
        for index, network in enumerate(networks):
            start = perf_counter()
            network.run(inputs[index])
            best[index] = min(best[index], 1000 * (perf_counter() - start))
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--pictures", type=int, default=100)
    parser.add_argument("--pixels", default="imagenet")
    parser.add_argument("--ends", default="float", help="those of the ready-made file, for a fair race")
    parser.add_argument("--ready-made", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, ready_made = Path(name), options.ready_made
        write_crops(options.photos, folder / "pictures", options.pictures)
        job = options.model, folder / "pictures", options.pixels
        in_a_new_process(ours, *job, folder / "ours.armnn", options.ends)
        if options.model.suffix == ".onnx":
            in_a_new_process(onnx_runtime, *job, folder / "theirs.onnx", options.ends)
            ready_made = ready_made or folder / "theirs.onnx"
        if ready_made:
            own, other = best_milliseconds([folder / "ours.armnn", ready_made])
            print(f"on CpuAcc: ours {own:.2f} ms, ready-made {other:.2f} ms, a ratio of {other / own:.2f}")


if __name__ == "__main__":
    main()
