"""The arithmetic of layers that sum products, which is exact for integers."""

import numpy as np

from ....arithmetic import sum_multipliers
from ....tensor import FLOAT32, INT32, INT64, Array, DType
from ...views import View
from ..codegen.conversions import encode, narrow, scale_steps, widen
from ..codegen.kernel import KernelWriter, Value
from ..site import Site


class Sums:
    """Turns a weighted layer's stored operands into factors, and the sum of their products into its result."""

    def __init__(self, site: Site, code: KernelWriter, terms: int) -> None:
        self._site, self._code = site, code
        self._x, self._weights = site.infos[:2]
        self.dtype = self._sum_type(terms)

    def _sum_type(self, terms: int) -> DType:
        """Devices multiply floats fastest, so those serve wherever they hold every sum of integers exactly."""
        largest = terms * 256 ** (self._x.dtype.itemsize + self._weights.dtype.itemsize)
        return FLOAT32 if self._x.is_float or largest <= 2**24 else INT32 if largest <= 2**31 else INT64

    def input(self, x: Value) -> Value:
        factor = self._code.convert(widen(self._code, x), self.dtype)
        if not self._x.quantization:
            return factor
        return self._code.let(self.dtype, f"{factor} - {self._code.number(self._x.zero_point, self.dtype)}")

    def weight(self, weight: Value, at: str) -> Value:
        """`at` is a place in the output that it goes to."""
        factor, quantization = self._code.convert(widen(self._code, weight), self.dtype), self._weights.quantization
        if not quantization or not any(quantization.zero_points):
            return factor
        zero_points = self._per_channel(np.array(quantization.zero_points, self.dtype), at)
        return self._code.let(self.dtype, f"{factor} - {zero_points}")

    def finish(self, at: str, total: Value) -> None:
        code, output = self._code, self._site.result
        total = code.convert(total, FLOAT32 if self._x.is_float else INT64)
        for bias in self._site.inputs[2:]:
            addend = code.convert(widen(code, code.load(bias.broadcast(output.shape), at)), total.dtype)
            total = code.let(total.dtype, f"{total} + {addend}")
        if self._x.is_float:
            result = encode(code, total, output.encoding)
        elif output.is_plain_integer:
            result = narrow(code, total, output.dtype)
        else:
            multipliers = self._per_channel(sum_multipliers(self._x, self._weights, output), at)
            result = scale_steps(code, total, multipliers, output.encoding)
        self._site.finish(code, at, result)

    def _per_channel(self, values: Array, at: str) -> Value:
        return self._code.load(View.constant(values).broadcast(self._site.result.shape), at)
