"""Times one inference, Python's call included, beside the peers that read the same file. Prints a Markdown table.

python benchmarks/race.py MODEL... [--threads N] [--shape NAME=1,128 ...] [--bf16]
"""

import argparse
import multiprocessing
import os
import statistics
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import engines
import numpy as np

ROUNDS, SECONDS = 20, 0.05
_loaded = []


def load(engine, path, arrays, threads):
    run = engine(path, {name: array.shape for name, array in arrays.items()}, threads)
    run(arrays)
    _loaded.append(timeit.Timer(lambda: run(arrays)))


def take_turn():
    (timer,) = _loaded
    return statistics.median(timer.repeat(max(3, int(SECONDS / timer.timeit(1))), number=1))


def sample_inputs(path, shapes):
    import armnn

    random, inputs = np.random.default_rng(0), armnn.load(path, shapes).inputs
    return {
        name: np.asarray(random.uniform(0, 256 if x.info.quantization else 2, x.shape)).astype(x.info.dtype)
        for name, x in inputs.items()
    }


def race(path, entrants, arrays, threads):
    """Each engine has a process, since idle threads spin, and they take turns, since a machine's speed drifts."""
    with ExitStack() as stack:
        workers = {}
        for engine in entrants:
            worker = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            if not worker.submit(load, engine, path, arrays, threads).exception():
                workers[engine] = worker
        times = {engine: [] for engine in workers}
        for _ in range(ROUNDS):
            for engine, worker in workers.items():
                time.sleep(SECONDS)
                times[engine].append(worker.submit(take_turn).result())
    return {engine: 1e3 * np.array(rounds) for engine, rounds in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--shape", action="append", default=[], type=lambda text: text.split("="))
    parser.add_argument("--bf16", action="store_true", help="race the bfloat16 turbo mode against float32 instead")
    options = parser.parse_args()
    shapes = {name: tuple(map(int, sizes.split(","))) for name, sizes in options.shape}

    if hasattr(os, "sched_setaffinity"):  # Cores may differ in speed, so all engines get the same ones.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    print("| Model | Ours, ms | Fastest rival | ms | Ratio |\n|---|--:|---|--:|--:|")
    for path in options.models:
        ours, rivals = engines.ours, engines.PEERS[path.suffix]
        if options.bf16:
            ours, rivals = engines.ours_in_bfloat16, [engines.ours]
        times = race(path, [ours, *rivals], sample_inputs(path, shapes), options.threads)
        own, medians = times.pop(ours), {engine: np.median(rounds) for engine, rounds in times.items()}
        rival = min(medians, key=medians.get)
        ratio = np.median(times[rival] / own)
        print(f"| {path.name} | {np.median(own):.3g} | {rival.__name__} | {medians[rival]:.3g} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
