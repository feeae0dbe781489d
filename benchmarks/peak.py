"""Measures what one core can do at best, which a kernel's figures in `armnn-run --profile` are to be held against.

python benchmarks/peak.py
"""

import timeit
from dataclasses import dataclass, replace

import numpy as np

from armnn.core.backends.cpu.backend import CpuAcc
from armnn.core.backends.cpu.codegen.dots import Dot
from armnn.core.backends.cpu.kernels.kernel import Kernel
from armnn.core.backends.cpu.lowering import Lowerer
from armnn.core.backends.cpu.targets import Target, runnable_targets
from armnn.core.backends.protocol import Options
from armnn.core.backends.views import View
from armnn.core.graph import Graph
from armnn.core.tensor import UINT8

STEPS = 100_000


@dataclass(frozen=True)
class Arithmetic(Kernel):
    """A dot product on as many sums as hide its latency, with all of its operands in the first-level cache."""

    dot: Dot
    rows: int
    grid = (1,)

    def emit(self, code, cell, inputs, weights, results) -> None:
        dot, lanes = self.dot, code.target.vector_bytes // self.dot.sums.itemsize
        width = lanes * dot.depth
        sums = [[code.variable(results.load(lanes * dot.pixels)) for _ in range(2)] for _ in range(self.rows)]
        with code.loop(STEPS) as step:
            place = (step & 1) * width
            vectors = [(weights + place + vector * width).load(width) for vector in range(2)]
            for row, totals in enumerate(sums):
                x = (inputs + place + row * width).load(code.target.vector_bytes // dot.inputs.itemsize)
                x = x.resized(width) if dot.pixels == 1 else x
                for total, vector in zip(totals, vectors, strict=True):
                    total.value = dot.add_together(total.value, [x], [vector])
        for number, total in enumerate(total for totals in sums for total in totals):
            (results + number * lanes * dot.pixels).store(total.value)


def multiplies_per_second(target: Target, dot: Dot) -> float:
    rows = 5 if target.registers == 16 else 10 // dot.pixels
    memory = View.new((2**14,), UINT8, np.zeros(2**14, np.uint8))
    plan = Lowerer(Graph({}, {}), target)
    plan.launch(Arithmetic(dot, rows), [replace(memory, dtype=each) for each in (dot.inputs, dot.weights, dot.sums)], 1)
    loaded = CpuAcc(Options()).load(plan)
    seconds = min(timeit.repeat(lambda: loaded([]), number=1, repeat=200))
    return STEPS * rows * 2 * dot.pixels * dot.depth * target.vector_bytes / dot.sums.itemsize / seconds


def bytes_per_second(size: int) -> float:
    return size / min(timeit.repeat(np.ones(size // 4, np.int32).max, number=1, repeat=20))


def main() -> None:
    target = runnable_targets()[0]
    print(f"One core, {target.name}")
    for dot in (Dot(), *target.narrow_float_dots, target.byte_dots[0]):
        print(f"{dot.inputs!s:>9} products  {2e-9 * multiplies_per_second(target, dot):6.0f} G operations/s")
    for mebibytes in (4, 256):
        print(f"reading {mebibytes:3} MiB     {1e-9 * bytes_per_second(mebibytes * 2**20):6.0f} GB/s")


if __name__ == "__main__":
    main()
