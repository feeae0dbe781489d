"""Draws a graph in Graphviz's language."""

from ... import Graph
from ...data.shapes import brief
from ...data.words import printable


def draw(graph: Graph) -> str:
    """Layers are boxes that list their constants, inputs and outputs are ovals, and edges show type and shape."""
    lines = ["digraph model {", '  node [shape=box, fontname="Helvetica"]; edge [fontname="Helvetica", fontsize=10];']
    sources = {tensor: f"input{index}" for index, tensor in enumerate(graph.inputs.values())}
    sources |= {tensor: f"layer{index}" for index, node in enumerate(graph.nodes) for tensor in node.outputs}
    edges = []
    for name, tensor in graph.inputs.items():
        lines.append(f"  {sources[tensor]} [shape=oval, label={_label(name)}];")
    for index, node in enumerate(graph.nodes):
        held = [tensor for tensor in node.inputs if tensor not in sources]
        notes = [f"{'state' if tensor.value is None else 'constant'} {brief(tensor.info)}" for tensor in held]
        lines.append(f"  layer{index} [label={_label(*dict.fromkeys([node.layer.kind, node.name]), *notes)}];")
        edges += [(tensor, f"layer{index}") for tensor in node.inputs]
    for index, (name, tensor) in enumerate(graph.outputs.items()):
        lines.append(f"  output{index} [shape=oval, label={_label(name)}];")
        edges.append((tensor, f"output{index}"))
    lines += [f"  {sources[t]} -> {reader} [label={_label(brief(t.info))}];" for t, reader in edges if t in sources]
    return "\n".join([*lines, "}", ""])


def _label(*lines: str) -> str:
    # Graphviz gives a meaning to backslashes and to HTML's entities even between quotes.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
