"""Writes the file by which a format version is remembered: python keep_version.py version_N.armnn

Run it once for a new version, with tests/ on the path, and never again for an old one. Every kind of layer and
member of an enumeration is stored by name. Each output is followed by a constant with its first results.
"""

import dataclasses
import sys
from enum import Enum
from pathlib import Path

import numpy as np

from armnn import Metadata
from armnn.core.backends.reference import interpret
from armnn.core.graph import Graph, Node, State, Tensor
from armnn.serializer.emitter import Stored
from armnn.serializer.own import describe_layer
from armnn.serializer.releases import find_release
from armnn.serializer.tables import file_content
from support.armnn_cases import CASES, graphs_of
from support.armnn_files import random_arguments
from support.graphs import variable

METADATA = Metadata({"Sigmoid": ("no", "yes")}, {"unread": ((0.5,), (1.0, 2.0, 4.0))}, {"unread": 8000})


def stored_by_name(graph, arguments):
    tensors = dict(zip(graph.arguments, arguments, strict=True))
    for node in graph.nodes:
        own = describe_layer(node.layer, lambda g: g.with_ends(g.arguments, stored_by_name(g, g.arguments)))
        fields = {"descriptor": {"numInputs": len(node.inputs), "numOutputs": len(node.outputs)}, "own": own}
        layer = Stored("StandIn", fields, tuple(tensor.info for tensor in node.outputs))
        tensors.update(zip(node.outputs, Node(layer, [tensors.get(x, x) for x in node.inputs]).outputs, strict=True))
    return [tensors.get(tensor, tensor) for tensor in graph.results]


def names_in(layer):
    values = [getattr(layer, field.name) for field in dataclasses.fields(layer)]
    members = [item for value in values for item in (value if isinstance(value, tuple) else [value])]
    return {layer.kind, *(member for member in members if isinstance(member, Enum))}


def main(path):
    rng, seen, states, outputs = np.random.default_rng(0), set(), {}, {}
    for case in CASES:
        graph = next(iter(graphs_of(case, rng).values()))
        if (names := {name for node in graph.nodes for name in names_in(node.layer)}) <= seen:
            continue
        seen |= names
        # The inputs are states that never change, so the file holds their values.
        for tensor, value in zip(graph.arguments, random_arguments(graph, rng), strict=True):
            states.setdefault(tensor.info, State(tensor, np.asarray(value), tensor))
        used = [states[tensor.info] for tensor in graph.arguments]
        outputs[case] = stored_by_name(graph, [state.tensor for state in used])[0]
        outputs[f"{case} expected"] = Tensor.constant(
            interpret(graph, [state.initial for state in used])[0].ravel()[:12]
        )
    graph = Graph({"unread": variable((3,))}, outputs, list(states.values()), metadata=METADATA)
    Path(path).write_bytes(file_content(graph, find_release(None)))


if __name__ == "__main__":
    main(*sys.argv[1:])
