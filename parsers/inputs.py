"""Gives a model's inputs their shapes, with a symbol for each size that stays open."""

from collections.abc import Collection, Mapping

from ..core.errors import InputError
from ..core.graph import Tensor
from ..core.optimizer.tracing import GUESS, current_trace
from ..core.provenance import OpenAxis
from ..core.sizes import example
from ..core.tensor import Shape
from .request import DeclaredShape, Request


def input_shapes(
    request: Request, declared: Mapping[str, DeclaredShape], resizable: Collection[tuple[str, int]] = ()
) -> dict[str, Shape]:
    """Each is as given, else as declared. `resizable` names axes that are open although they have a usual size."""
    given = request.choose_shapes(declared)
    pairs = (pair for name, shape in given.items() for pair in zip(declared[name] or (), shape, strict=False))
    named = {key: size for key, size in pairs if isinstance(key, str)}
    batches = {shape[0] for shape in declared.values() if shape and isinstance(shape[0], str)}
    request.open_axes = []
    twins: dict[str, int] = {}
    shapes = dict(given)
    for position, name in enumerate(request.arguments):
        if name in given:
            continue
        if (sizes := declared[name]) is None:
            raise InputError(f"input {name!r} has a shape of any rank; give one, as in --shape {name}=SIZE,...")
        shape = []
        for axis, size in enumerate(named.get(size, size) if isinstance(size, str) else size for size in sizes):
            if not isinstance(size, int) or (name, axis) in resizable:
                default = size if isinstance(size, int) else 1 if axis == 0 or size in batches else None
                label = size if isinstance(size, str) else f"{name}[{axis}]"
                request.open_axes.append(OpenAxis(position, axis, label, default if request.uses_defaults else None))
                size = _open_size(request.open_axes[-1], twins)
            shape.append(size)
        shapes[name] = tuple(shape)
    return shapes


def declare_inputs(request: Request, inputs: Mapping[str, Tensor]) -> None:
    """Lets the sizes that depend on their data be worked out for the run in hand."""
    trace = current_trace()
    for position, name in enumerate(request.arguments):
        trace.declare(inputs[name], None if trace.arrays is None else trace.arrays[position])


def _open_size(axis: OpenAxis, twins: dict[str, int]) -> int:
    """`twins` has the size of the first axis of each name."""
    trace, twin = current_trace(), twins.get(axis.name)
    if trace.arrays is not None:
        size = trace.axis_size(axis.name, trace.arrays[axis.argument].shape[axis.axis], False, twin)
    elif axis.default is not None:
        size = trace.axis_size(axis.name, axis.default, True, twin)
    else:
        guess = trace.examples.get(len(trace.symbols), GUESS if twin is None else example(twin))
        size = trace.axis_size(axis.name, guess, False, twin)
    twins.setdefault(axis.name, size)
    return size
