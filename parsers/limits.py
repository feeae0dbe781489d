"""The limits on a whole model, which a small file could otherwise pass by far."""

from collections import Counter

from ..core.errors import UnsupportedError
from ..core.graph import Graph, Node, Tensor, check_layer_count
from ..core.layers import ControlFlow
from ..core.sizes import Guard, Relation, example, is_open, record
from ..core.tensor import MAX_MEMORY


def check_limits(graph: Graph) -> None:
    """For the examples of its open sizes, and through guards for all others."""
    _Tally().of(graph)
    if not (graph.measures or any(x.info.is_open for x in graph.arguments)):
        return
    counts = _most_alive(graph, {})
    bound = sum(size * count for size, count in counts.items())
    if example(bound) > MAX_MEMORY or bound > MAX_MEMORY:
        # The bound is too rough this near the limit, but smaller tensors than these are sure to fit.
        record(*(Guard(example(size) - size, Relation.NOT_NEGATIVE) for size in counts if is_open(size)))


def _most_alive(graph: Graph, known: dict[Graph, Counter[int]]) -> Counter[int]:
    """For each number of bytes, the most tensors of that size that are needed at one time."""
    if graph in known:
        return known[graph]
    readers = Counter([*graph.results, *graph.arguments, *(x for node in graph.nodes for x in node.inputs)])
    alive = Counter(x.info.nbytes for x in graph.arguments)
    most = alive.copy()
    inner: Counter[int] = Counter()
    for node in graph.nodes:
        for held in node.layer.graphs if isinstance(node.layer, ControlFlow) else ():
            inner |= _most_alive(held, known)
        for size in (x.info.nbytes for x in node.outputs):
            alive[size] += 1
            most[size] = max(most[size], alive[size])
        readers.subtract(node.inputs)
        alive.subtract(x.info.nbytes for x in {*node.inputs, *node.outputs} if x.value is None and not readers[x])
    known[graph] = most + inner
    return known[graph]


class _Tally:
    def __init__(self) -> None:
        self.known: dict[Graph, tuple[int, int]] = {}  # Many layers may hold one graph.

    def of(self, graph: Graph) -> tuple[int, int]:
        """How many layers it comes to, and the most memory that it needs."""
        if graph not in self.known:
            self.known[graph] = self._walk(graph)
        return self.known[graph]

    def _walk(self, graph: Graph) -> tuple[int, int]:
        readers = Counter([*graph.results, *graph.arguments, *(x for node in graph.nodes for x in node.inputs)])
        layers, live = 0, sum(map(_bytes, graph.arguments))
        most = _checked(live, "the inputs")
        for node in graph.nodes:
            count, inner = self._inside(node)
            check_layer_count(layers := layers + count)
            live += sum(map(_bytes, node.outputs))
            most = max(most, _checked(live + inner, repr(node)))
            readers.subtract(node.inputs)
            live -= sum(_bytes(tensor) for tensor in {*node.inputs, *node.outputs} if not readers[tensor])
        return layers, most

    def _inside(self, node: Node) -> tuple[int, int]:
        layer = node.layer
        if isinstance(layer, ControlFlow):
            counts, sizes = zip(*map(self.of, layer.graphs), strict=True)
            return 1 + sum(counts), max(sizes)
        return 1, 0


def _bytes(tensor: Tensor) -> int:
    return example(tensor.info.nbytes) if tensor.value is None else 0


def _checked(size: int, place: str) -> int:
    if size > MAX_MEMORY:
        raise UnsupportedError(
            f"at {place} the tensors take {size} bytes, above the limit of {MAX_MEMORY}; use smaller input shapes"
        )
    return size
