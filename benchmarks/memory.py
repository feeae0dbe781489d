"""Measures the peak memory of a process that loads a model and runs it, and how much further runs add. Linux only.

python benchmarks/memory.py MODEL [RUNS]
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import engines
from race import sample_inputs


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measure(engine, path, arrays, runs):
    run = engine(path, {name: array.shape for name, array in arrays.items()}, 1)
    for _ in range(3):
        run(arrays)
    before = megabytes("VmRSS")
    for _ in range(runs):
        run(arrays)
    return f"peak {megabytes('VmHWM'):.0f} MB, then {before:.0f} MB, and {megabytes('VmRSS') - before:+.2f} MB"


def main():
    path, runs = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10
    arrays = sample_inputs(path, None)
    for engine in (engines.ours, engines.PEERS[path.suffix][0]):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            print(f"{engine.__name__}: {worker.submit(measure, engine, path, arrays, runs).result()} in {runs} runs")


if __name__ == "__main__":
    main()
