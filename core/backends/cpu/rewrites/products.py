"""Products whose operands are both known only at run time."""

from ....arithmetic import sum_multipliers
from ....graph import Node, Tensor
from ....layers import Activation, BatchMatMul, BinaryOperation, FullyConnected
from ....optimizer.driver import Replacement, Rewriter, rewrite
from ....tensor import FLOAT32, FLOAT64, INT64
from .encodings import cast, centred, round_steps


@rewrite(BatchMatMul, FullyConnected)
def multiply_in_floats(layer: BatchMatMul | FullyConnected, node: Node, build: Rewriter) -> Replacement:
    """A product of two run-time operands -> one of float32 or float64 matrices, in which integers stay exact."""
    (x, y, *bias), output = node.inputs, node.output.info
    if isinstance(layer, FullyConnected) and all(tensor.is_static for tensor in (y, *bias)):
        return None
    if (
        isinstance(layer, BatchMatMul)
        and x.info.dtype == y.info.dtype in (FLOAT32, FLOAT64)
        and not output.quantization
    ):
        return None
    largest = x.shape[-1] * 256.0 ** (x.info.dtype.itemsize + y.info.dtype.itemsize)
    narrow = FLOAT64 not in (x.info.dtype, y.info.dtype) if x.info.is_float else largest <= 2**24 and not bias
    left, right, *addends = (centred(build, tensor, FLOAT32 if narrow else FLOAT64) for tensor in node.inputs)
    if isinstance(layer, FullyConnected):
        left, right = build.reshape(left, (-1, x.shape[-1])), build.transpose(right, (1, 0))
    sums = build.reshape(build.add(BatchMatMul(), left, right), output.shape)
    for addend in addends:
        sums = build.binary(BinaryOperation.ADD, sums, addend)
    if x.info.is_float:
        return build.add(Activation.clamp(), sums, into=output.encoding)
    if output.is_plain_integer:
        return cast(build, cast(build, sums, INT64), output.dtype)
    steps = build.binary(
        BinaryOperation.MUL, cast(build, sums, FLOAT32), Tensor.constant(sum_multipliers(x.info, y.info, output))
    )
    return round_steps(build, steps, output)


REWRITES = (multiply_in_floats,)
