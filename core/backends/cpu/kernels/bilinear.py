"""Bilinear resizing, with vectors across channels."""

from dataclasses import dataclass

from ....tensor import Encoding, Shape
from ..codegen.conversions import decode, encode
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..codegen.values import Value
from .epilogue import Epilogue
from .kernel import Axis, Index, Kernel, advanced, counts


@dataclass(frozen=True)
class Bilinear(Kernel):
    """Operands: input, offsets and fractions for rows, the same for columns, then the epilogue's. A cell is a row.

    Offsets come in pairs: those of the samples below and above.
    """

    axes: tuple[Axis, Axis, Axis]
    channels: int
    lanes: int
    source: Encoding
    output: Encoding
    epilogue: Epilogue

    @property
    def grid(self) -> Shape:
        return counts(self.axes[:2])

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        line = advanced(operands, self.axes[:2], cell)
        rows, down = [line[0] + (line[1] + side).load() for side in (0, 1)], line[2].load()
        with code.loop(self.axes[2].count) as column:
            _, _, _, offsets, fractions, *place = advanced(line, self.axes[2:], [column])
            corners, across = [row + (offsets + side).load() for row in rows for side in (0, 1)], fractions.load()
            for channel, count in code.chunks(self.channels, self.lanes):
                lanes = 1 << (count - 1).bit_length()
                a, b, c, d = (decode(code.target, (p + channel).load(lanes, count), self.source) for p in corners)
                results = encode(code.target, _blend(_blend(a, b, across), _blend(c, d, across), down), self.output)
                here = [p + channel * stride for p, stride in zip(place, self.epilogue.strides, strict=True)]
                self.epilogue.finish(code, results, [here], count)


def _blend(low: Value, high: Value, fraction: Value) -> Value:
    return low + (high - low) * fraction.astype(low.dtype)
