"""Every layer, in every type that it takes."""

import inspect

import pytest

from armnn.core import layers
from armnn.core.backends.cpu.rules import rules
from armnn.core.layer import Layer
from armnn.core.layers import Gather
from support.armnn_cases import CASES, ENCODINGS, graphs_of

LEFT_TO_CPUREF = {
    "FourierTransform",
    "JoinComplex",
    "SplitComplex",
}
NEVER_RUN = {"Merge", "StandIn", "Switch"}
REFUSALS = (
    "L2 pooling of",
    "Max pooling of bool",
    "integer sums must stay below 2**53",
    "the output must be float32, float16 or int32",
)
"""Why CpuAcc may refuse a layer that it has a kernel for."""


def include(cases, graph):
    tensors = {x: cases.input(x.shape, x.info.encoding) for x in graph.arguments}
    for node in graph.nodes:
        inputs = [tensors.get(x, x) for x in node.inputs]
        if isinstance(node.layer, Gather) and inputs[1].value is None:
            cases.values[inputs[1]] %= inputs[0].shape[node.layer.axis]
        result = cases.add(node.layer, *inputs, into=node.output.info.encoding)
        tensors.update(zip(node.outputs, result.producer.outputs, strict=True))


def is_accepted(graph):
    return not any(rules.reasons(node) for node in graph.nodes)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_case_that_the_rules_accept(cases, encoding):
    for case in CASES:
        for graph in filter(is_accepted, graphs_of(case, cases.rng, [encoding]).values()):
            include(cases, graph)
    cases.check()


def test_every_layer_has_a_case_or_a_reason_for_refusal(rng):
    nodes = [node for case in CASES for graph in graphs_of(case, rng).values() for node in graph.nodes]
    exported = [kind for _, kind in inspect.getmembers(layers) if isinstance(kind, type) and issubclass(kind, Layer)]
    concrete = {kind.__name__ for kind in exported if not kind.__subclasses__() or kind is layers.Lstm}
    assert {node.layer.kind for node in nodes if not rules.reasons(node)} == concrete - LEFT_TO_CPUREF - NEVER_RUN
    reasons = {reason for node in nodes if node.layer.kind not in LEFT_TO_CPUREF for reason in rules.reasons(node)}
    assert not {reason for reason in reasons if not any(known in reason for known in REFUSALS)}
