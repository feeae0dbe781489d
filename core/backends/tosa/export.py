"""A whole model as a TOSA file."""

from ...errors import UnsupportedError
from ...graph import Graph
from .conformance import violations
from .flatbuffer import serialize, why_unavailable
from .lowering import lower


def file_content(graph: Graph) -> bytes:
    """For a graph whose layers the rules accept. Each state becomes one more input, and one more output."""
    if why := why_unavailable():
        raise UnsupportedError(why)
    program = lower(graph)
    # The rules judge layers, and so miss an end that no layer touches.
    for requirement, finding in violations(program).items():
        raise UnsupportedError(f"cannot save an input or output as TOSA: {finding}, but {requirement.value}")
    states = [f"state{index}" for index in range(len(graph.states))]
    return serialize(program, [*graph.inputs, *states, *graph.outputs, *(f"next_{state}" for state in states)])
