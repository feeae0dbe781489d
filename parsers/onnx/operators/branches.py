"""If. It is a layer where both branches give the same shapes; otherwise the graph holds the one that a run takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ....core.errors import LayerError
from ....core.graph import Tensor, ancestors
from ....core.layers import Builder, ComparisonOperation, Gather, If
from ....core.optimizer.symbolic import can_follow
from ....core.optimizer.tracing import current_trace
from ....core.tensor import INT64
from ...deciding import ShapesVary, holds
from ..closures import Closure
from ..operator import Operator, handles
from ..translation import inline
from ..values import Value
from .common import cast

BRANCHES = ("else_branch", "then_branch")


@handles("If")
def branch(op: Operator, build: Builder) -> Sequence[Value]:
    op.ignore(*BRANCHES)
    condition = build.reshape(op.input(), ())
    if not (condition.follows_from_shapes or (op.scope.model.request.open_axes and _is_flag(condition))):
        with suppress(ShapesVary):
            return _as_layer(op, build, condition)
    return inline(op.scope, op.graph(BRANCHES[holds(condition, build.origin.name)]), [])


def _is_flag(condition: Tensor) -> bool:
    """Whether it follows at once from small inputs, as a choice of sample rate does."""
    nodes = ancestors([condition], lambda tensor: tensor.is_static)
    return all(can_follow(node.output) for node in nodes) and current_trace().can_measure(condition)


def _as_layer(op: Operator, build: Builder, condition: Tensor) -> Sequence[Tensor]:
    closure = Closure(op)
    results: dict[str, list[Value]] = {}
    for name in BRANCHES:
        try:
            results[name] = inline(closure.scope, op.graph(name), [])
        except LayerError:
            if name == BRANCHES[-1] and not results:
                raise
    graphs = {name: closure.graph([], values) for name, values in results.items()}
    if len(graphs) == 1:
        (name,) = graphs
        is_wrong = build.compare(ComparisonOperation.NOT_EQUAL, condition, BRANCHES.index(name))
        return _guarded(build, is_wrong, graphs[name].applied_to(closure.captured), name)
    otherwise, then = graphs.values()
    if [x.info for x in then.results] != [x.info for x in otherwise.results]:
        raise ShapesVary
    return build.add_many(If(then, otherwise), condition, *closure.captured)


def _guarded(build: Builder, is_wrong: Tensor, results: Sequence[Tensor], branch: str) -> list[Tensor]:
    """A model for several input shapes may have a branch for each. To take one that does not fit stops the run.

    Unlike a measured condition, this check can be saved and exported.
    """
    build = Builder(replace(build.origin, name=f"{build.origin.name} (only its {branch} fits these input shapes)"))
    return [build.add(Gather(0), build.stack([x], 0), cast(build, is_wrong, INT64)) for x in results]
