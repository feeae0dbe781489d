"""ONNX's 8-bit tensors are plain integers; each operator that reads one says what it stands for."""

from dataclasses import dataclass, replace

import numpy as np

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Builder, Cast, Dequantize, Gather, Quantize, UnaryOperation
from ....core.layers.checks import positive_axis
from ....core.layers.coded import dequantized_blocks
from ....core.optimizer.folding import value_of
from ....core.tensor import FLOAT32, INT8, INT32, INTEGERS, MAX_RANK, UINT8, DType, Encoding, Quantization
from ..operator import Operator
from ..values import as_narrow
from .common import ADD, DIV, MUL, SUB, along, cast, constant, coordinates, move_axis


def with_meaning(build: Builder, x: Tensor, quantization: Quantization | None, axis: int | None = None) -> Tensor:
    """The same stored values under another quantization. If that is per axis, `axis` says where it now lies."""
    if quantization and quantization.axis is not None and axis is not None:
        quantization = replace(quantization, axis=positive_axis(axis, x.info.rank))
    if x.info.quantization == quantization:
        return x
    if x.is_static:
        return Tensor.constant(value_of(x), quantization)
    return build.add(Cast(Encoding(x.info.dtype, quantization)), x)


def stored_input(op: Operator, index: int) -> Tensor:
    """Quantized values, of which 2- and 4-bit integers are widened to 8 bits and small floats to float32."""
    return narrow.tensor if (narrow := as_narrow(op.value(index))) else op.input(index)


@dataclass(frozen=True)
class ScaleAndZero:
    """A scale and zero point as tensors: one pair, one for each index along `axis`, or for each block along it."""

    scale: Tensor
    zero_point: Tensor | None
    axis: int = 0
    block: int = 0

    @classmethod
    def at(cls, op: Operator, index: int, axis: int = 0, block: int = 0) -> "ScaleAndZero":
        """From the scale at this input and the zero point at the next."""
        zero_point = stored_input(op, index + 1) if op.has(input=index + 1) else None
        return cls(stored_input(op, index), zero_point, axis, block)

    def quantization(self, rank: int) -> Quantization | None:
        """As layers want it, if it is known in advance and has a form that they take."""
        given = [self.scale, *([self.zero_point] if self.zero_point else [])]
        if self.block or not all(t.is_static and (t.info.rank <= 1 or t.info.size == 1) for t in given):
            return None
        scales, zero_points = (
            value_of(self.scale).ravel(),
            value_of(given[1]).ravel() if given[1:] else np.zeros(1, int),
        )
        scales, zero_points = np.broadcast_arrays(scales.astype(FLOAT32), zero_points)
        if not (scales.size and np.isfinite(scales).all() and (scales > 0).all() and zero_points.dtype in INTEGERS):
            return None
        return Quantization.of(scales, zero_points, positive_axis(self.axis, rank) if scales.size > 1 else None)

    def dequantize(self, build: Builder, x: Tensor, dtype: DType = FLOAT32) -> Tensor:
        if x.info.dtype in INTEGERS and (quantization := self.quantization(x.info.rank)):
            return build.add(Dequantize(dtype), with_meaning(build, x, quantization))
        if weights := self._kept_in_blocks(build, x, dtype):
            return weights
        if self.zero_point:
            exact = FLOAT32 if x.info.is_float or self.zero_point.info.is_float else INT32
            x = build.binary(SUB, cast(build, x, exact), self.spread(build, self.zero_point, x, exact))
        return cast(build, build.binary(MUL, cast(build, x, FLOAT32), self.spread(build, self.scale, x)), dtype)

    def _kept_in_blocks(self, build: Builder, x: Tensor, dtype: DType) -> Tensor | None:
        """Constant weights, through the layer that lets them stay narrow."""
        zero_point = self.zero_point or constant(0, x.info.dtype)
        if self.block < 1 or x.info.dtype not in (INT8, UINT8) or zero_point.info.dtype != x.info.dtype:
            return None
        if not all(tensor.is_static for tensor in (x, self.scale, zero_point)) or not 0 < x.info.rank < MAX_RANK:
            return None
        axis = positive_axis(self.axis, x.info.rank)
        blocks = (*x.shape[:axis], -(-x.shape[axis] // self.block), *x.shape[axis + 1 :])
        if x.info.is_empty or self.scale.shape != blocks or zero_point.shape not in (blocks, ()):
            return None
        codes, scales, zero_points = (
            np.moveaxis(value_of(tensor), axis, -1) if tensor.shape else value_of(tensor)
            for tensor in (x, self.scale, zero_point)
        )
        weights = dequantized_blocks(build, codes, scales, zero_points, min(self.block, x.shape[axis]), dtype)
        return move_axis(build, weights, -1, axis)

    def quantize(self, build: Builder, x: Tensor, dtype: DType) -> Tensor:
        """Plain integers, as ONNX has them."""
        if dtype not in INTEGERS:
            raise UnsupportedError(f"quantizing to {dtype} is not supported")
        if x.info.dtype == FLOAT32 and (quantization := self.quantization(x.info.rank)):
            return build.add(Cast(Encoding(dtype)), build.add(Quantize(Encoding(dtype, quantization)), x))
        return self.store(build, self.steps(build, x), dtype)

    def steps(self, build: Builder, x: Tensor) -> Tensor:
        """How many steps x lies from real zero, in float32."""
        precision = x.info.dtype if x.info.is_float else FLOAT32
        steps = build.binary(DIV, cast(build, x, precision), self.spread(build, self.scale, x, precision))
        return cast(build, steps, FLOAT32)

    def moved(self, build: Builder, steps: Tensor) -> Tensor:
        return build.binary(ADD, steps, self.spread(build, self.zero_point, steps)) if self.zero_point else steps

    def store(self, build: Builder, steps: Tensor, dtype: DType) -> Tensor:
        """Rounds a count of steps from real zero. The cast saturates."""
        return cast(build, self.moved(build, build.unary(UnaryOperation.ROUND, steps)), dtype)

    def spread(self, build: Builder, parameter: Tensor, x: Tensor, dtype: DType = FLOAT32) -> Tensor:
        """The scale or zero point, shaped to broadcast against x."""
        parameter = cast(build, parameter, dtype)
        if parameter.info.size == 1:
            return build.reshape(parameter, ())
        axis = positive_axis(self.axis, x.info.rank)
        if self.block:
            blocks = (*x.shape[:axis], -(-x.shape[axis] // self.block), *x.shape[axis + 1 :])
            if parameter.shape != blocks:
                raise LayerError(f"blocks of {self.block} in {list(x.shape)} need scales of {list(blocks)}")
            return build.add(Gather(axis), parameter, build.binary(DIV, coordinates((x.shape[axis],), 0), self.block))
        return along(build, parameter, axis, x.info.rank) if parameter.info.rank == 1 else parameter
