"""Finds the nodes that some outputs need. Not every exporter sorts its graphs, or drops what is unused."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import onnx

from ...core.errors import FormatError


def needed_nodes(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """Producers first, and otherwise in the model's order."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    for name, count in Counter(name for node in nodes for name in node.output if name).most_common(1):
        if count > 1:
            raise FormatError(f"the tensor {name!r} is computed twice")

    def behind(names: Iterable[str]) -> list[tuple[int, bool]]:
        return [(index, False) for index in sorted({producers[n] for n in names if n in producers}, reverse=True)]

    finished: dict[int, None] = {}
    started: set[int] = set()
    stack = behind(outputs)
    while stack:
        index, is_ready = stack.pop()
        if is_ready:
            finished[index] = None
        elif index not in started:
            started.add(index)
            stack += [(index, True), *behind(names_read(nodes[index]))]
        elif index not in finished:
            raise FormatError(f"the graph has a cycle through {nodes[index].output[0]!r}")
    return [nodes[index] for index in finished]


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and whatever its subgraphs take from around them."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        yield from names_in(attribute)


def names_in(attribute: onnx.AttributeProto) -> list[str]:
    """What a subgraph takes from around it. Protobuf limits how deep they nest."""
    if attribute.type != onnx.AttributeProto.GRAPH:
        return []
    graph = attribute.g
    own = {*(info.name for info in graph.input), *(tensor.name for tensor in graph.initializer)}
    own.update(name for node in graph.node for name in node.output)
    read = [*(output.name for output in graph.output), *(name for node in graph.node for name in names_read(node))]
    return [name for name in read if name not in own]
