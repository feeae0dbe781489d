"""CpuRef as the runtime sees it."""

import numpy as np

from ...graph import Graph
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
