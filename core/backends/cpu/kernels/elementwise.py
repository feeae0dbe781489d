"""The general kernel: any chain of elementwise layers over any strided operands. With no steps, it copies."""

from dataclasses import dataclass

from ....tensor import DType, Shape
from ..codegen.conversions import held_as
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer, lanes_for
from .epilogue import Epilogue
from .kernel import Axis, Index, Kernel, advanced, counts


@dataclass(frozen=True)
class Map(Kernel):
    """Operands: the first input, then the epilogue's. Vectors run along the last axis."""

    axes: tuple[Axis, ...]
    lanes: int
    dtype: DType
    epilogue: Epilogue

    @property
    def grid(self) -> Shape:
        return (*counts(self.axes[:-1]), -(-self.axes[-1].count // self.lanes))

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        inner = self.axes[-1]
        source, *place = advanced(operands, self.axes, [*cell[:-1], cell[-1] * self.lanes])
        for count in code.chunk(cell[-1], inner.count, self.lanes):
            x = source.load(lanes_for(count, self.lanes), count, inner.strides[0])
            self.epilogue.finish(code, held_as(code.target, x, self.dtype), [place], count)
