"""Linear interpolation along one axis. Bilinear resizing is this twice."""

from dataclasses import dataclass

from ....tensor import Encoding, Shape
from ..codegen.conversions import decode, encode
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer, lanes_for
from .epilogue import Epilogue
from .kernel import Axis, Index, Kernel, advanced, counts


@dataclass(frozen=True)
class Blend(Kernel):
    """Operands: input, the pairs of samples' indices, the second's share, then the epilogue's.

    A cell is one run of the last axis, along which those stay the same.
    """

    axes: tuple[Axis, ...]
    pitch: int
    """From one sample of the input to the next."""
    source: Encoding
    output: Encoding
    epilogue: Epilogue

    @property
    def grid(self) -> Shape:
        return counts(self.axes[:-1])

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        x, pairs, fractions, *line = advanced(operands, self.axes[:-1], cell)
        samples = [x + (pairs + side).load() * self.pitch for side in (0, 1)]
        fraction, inner = fractions.load(), self.axes[-1]
        for start, count in code.chunks(inner.count, 4 * code.target.lanes):
            stored = ((sample + start).load(lanes_for(count, 4 * code.target.lanes), count) for sample in samples)
            low, high = (decode(code.target, value, self.source) for value in stored)
            share = fraction.astype(low.dtype)
            blend = low * (1 - share) + high * share
            results = encode(code.target, low.compare("==", high).select(low, blend), self.output)
            place = advanced(line, [Axis(inner.count, self.epilogue.strides)], [start])
            self.epilogue.finish(code, results, [place], count)
