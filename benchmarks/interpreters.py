"""Measures how memory grows as interpreters are made, run and dropped, with the delegate and without. Linux only.

python benchmarks/interpreters.py MODEL.tflite [COUNT]
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from ai_edge_litert.interpreter import Interpreter
from memory import megabytes

import armnn

STAGES = 10


def measure(path, count, is_delegated):
    """The resident megabytes after each tenth of the interpreters."""
    sizes = []
    for _ in range(STAGES):
        for _ in range(count // STAGES):
            interpreter = Interpreter(path, experimental_delegates=[armnn.load_delegate()] if is_delegated else [])
            interpreter.allocate_tensors()
            interpreter.invoke()
            del interpreter
        sizes.append(megabytes("VmRSS"))
    return sizes


def main():
    path = sys.argv[1]
    count = int(sys.argv[2]) if sys.argv[2:] else 1000
    for name, is_delegated in (("with the delegate", True), ("LiteRT alone", False)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            sizes = worker.submit(measure, path, count, is_delegated).result()
        print(f"{name}, after each {count // STAGES} interpreters: {' '.join(f'{size:.1f}' for size in sizes)} MB")


if __name__ == "__main__":
    main()
