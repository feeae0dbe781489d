"""Lowers a whole model with sizes that depend on the data: kernels store each, and check its guards.

Such a plan has two more outputs, which lie in the context: the sizes, and then the shapes of the model's own outputs.
"""

from dataclasses import replace

from ....errors import UnsupportedError
from ....graph import Graph, Node, Origin
from ....layers import Sizes
from ....measures import Measure, measures_of
from ....sizes import Guard, Relation, bounds, symbols_in
from ....sizes.expressions import Quotient, Size, terms_of
from ....tensor import INT64, MAX_RANK, as_integers
from ...views import View
from ..kernels.counting import StoreSizes
from ..kernels.measuring import CheckGuard, TakeSize
from ..lowering.plan import Lowerer, completed
from ..targets import Target
from .capacities import WAY_OUT, names_in

SHAPE_WORDS = 1 + MAX_RANK
"""For each output: its number of elements, and then its sizes."""
LARGEST = 2**63 - 1


def lower_measured(graph: Graph, target: Target) -> Lowerer:
    """Each layer runs as late as it can, so that the guards on all that was measured before it have been checked."""
    plan, measures = Lowerer(graph, target), measures_of(graph)
    sizes = View.new((sum(len(measure.symbols) for measure in measures),), INT64, is_external=True)
    for measure in measures:
        _take(measure, sizes, plan)
    rows = [(x.info.size, *x.shape, *[0] * (MAX_RANK - x.info.rank)) for x in graph.outputs.values()]
    shapes = View.new((SHAPE_WORDS * len(rows),), INT64, is_external=True)
    plan.launch(StoreSizes(tuple(size for row in rows for size in row)), [shapes], shapes.size)
    completed(plan, graph).outputs += [sizes, shapes]
    return plan


def _take(measure: Measure, sizes: View, plan: Lowerer) -> None:
    if not any(measure.symbols):
        return
    elements = plan.dense(measure.tensor)
    for place, symbol in enumerate(measure.symbols):
        if symbol:
            plan.node = Node(Sizes(()), [], origin=Origin(symbol.name))
            kernel = TakeSize(as_integers(elements.dtype), symbol.low, min(symbol.high, LARGEST))
            plan.launch(kernel, [_word(elements, place), _word(sizes, sizes.size - 1 - symbol.index), plan.fault], 1)
    for guard in filter(_can_fail, measure.guards):
        if not _fits_a_register(guard.size):
            raise UnsupportedError(f"an export needs a bound for {names_in([guard.size])}, which has none; {WAY_OUT}")
        last = (symbols := symbols_in(guard.size))[max(symbols)]
        plan.node = Node(Sizes(()), [], origin=Origin(last.name))
        plan.launch(CheckGuard(guard.size, guard.relation, last.size), [plan.fault], 1)


def _word(view: View, place: int) -> View:
    return replace(view, shape=(1,), strides=(1,), offset=view.offset + place)


def _can_fail(guard: Guard) -> bool:
    """Within the limits of its symbols."""
    low, high = bounds(guard.size)
    if guard.relation is Relation.NOT_NEGATIVE:
        return low < 0
    return low <= 0 <= high if guard.relation is Relation.NOT_ZERO else (low, high) != (0, 0)


def _fits_a_register(size: int) -> bool:
    terms = terms_of(size)
    quotients = (atom for atoms, _ in terms for atom in atoms if isinstance(atom, Quotient))
    largest = sum(max(map(abs, bounds(Size({atoms: factor}) if atoms else factor))) for atoms, factor in terms)
    return largest <= LARGEST // 2 and all(
        _fits_a_register(x.dividend) and _fits_a_register(x.divisor) for x in quotients
    )
