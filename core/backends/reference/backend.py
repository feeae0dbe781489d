"""CpuRef as the runtime sees it."""

import numpy as np

from ...graph import Graph, Node
from ...layers import ControlFlow
from .. import common_rules
from ..protocol import Backend, Executable, Options
from ..rules import Rules
from .interpreter import KERNELS, interpret


class CpuRef(Backend):
    """Runs every layer in every type, in NumPy. The other backends are held to it."""

    name = "CpuRef"
    rules = Rules(KERNELS).including(common_rules.rules)

    def compile(self, partition: Graph, options: Options) -> Executable:
        return lambda arguments: [np.array(result, order="C") for result in interpret(partition, arguments)]


@CpuRef.rules.require("every layer inside must be supported", of=(ControlFlow,))
def inner_layers_fit(layer: ControlFlow, node: Node) -> str | None:
    inner = (part for graph in layer.graphs for part in graph.nodes)
    findings = (f"in its {part.layer.kind}, {why}" for part in inner for why in CpuRef.rules.reasons(part))
    return "; ".join(dict.fromkeys(findings)) or None
