"""What TosaRef takes: a layer is lowered on its own, and its operators are held to the specification."""

from functools import partial
from weakref import WeakKeyDictionary

from ...errors import UnsupportedError
from ...graph import Graph, Node, Tensor
from ...layer import Layer
from .. import common_rules
from ..rules import Rules
from .conformance import Requirement, violations
from .lowering import LOWERINGS, lower

_verdicts: WeakKeyDictionary[Tensor, dict[Requirement, str]] = WeakKeyDictionary()
"""By the first output of a node, so that it is lowered once for all the requirements."""


def _finding(requirement: Requirement, layer: Layer, node: Node) -> str | None:
    if node.output not in _verdicts:
        _verdicts[node.output] = _judge(node)
    return _verdicts[node.output].get(requirement)


def _judge(node: Node) -> dict[Requirement, str]:
    for role, tensors in (("an input", node.inputs), ("an output", node.outputs)):
        for tensor in tensors:
            if not tensor.info.size:
                return {Requirement.SIZE: f"{role} has shape {list(tensor.shape)}"}
    variables = dict.fromkeys(tensor for tensor in node.inputs if tensor.value is None)
    try:
        return violations(lower(Graph.between(variables, node.outputs)))
    except UnsupportedError as error:
        return {Requirement.OPERATOR: str(error)}


rules = Rules(LOWERINGS).including(common_rules.rules)
for _requirement in Requirement:
    rules.require(_requirement.value, of=tuple(LOWERINGS))(partial(_finding, _requirement))
