"""From a float graph and samples to a quantized graph, and what that lost. docs/architecture.md names the steps."""

from collections.abc import Iterable

from ..arguments import check_graph
from ..errors import within
from ..graph import Graph
from ..provenance import with_fixed_sizes
from .quantizer import Quantizer
from .report import LayerLoss, OutputLoss, Quantized
from .running import Inputs, Progress

__all__ = ["LayerLoss", "OutputLoss", "Quantized", "quantize", "quantize_with_report"]


def quantize(
    graph: Graph,
    samples: Iterable[Inputs] | None = None,
    scheme: str = "int8",
    *,
    ends: str = "float",
    allowed_loss: float | None = None,
    progress: Progress | None = None,
) -> Graph:
    """The model in "int8", "int16x8", "weights8" or "weights4". The samples are dictionaries of inputs, read once.

    `ends` is "float", "int8" or "uint8". With `allowed_loss`, such as 0.05, the worst layers stay wider until no
    output's error is above that share of its standard deviation. A result that is useless is an Error.
    """
    check_graph(graph)
    graph = with_fixed_sizes(graph, "quantizing")
    with within(graph.source):
        return Quantizer(graph, samples, scheme, ends, allowed_loss, progress).best.graph()


def quantize_with_report(
    graph: Graph,
    samples: Iterable[Inputs] | None = None,
    scheme: str = "int8",
    *,
    ends: str = "float",
    allowed_loss: float | None = None,
    progress: Progress | None = None,
) -> Quantized:
    """The same graph as `quantize` gives, with what it lost and in which layers. Finding those takes longer."""
    check_graph(graph)
    graph = with_fixed_sizes(graph, "quantizing")
    with within(graph.source):
        return Quantizer(graph, samples, scheme, ends, allowed_loss, progress).report()
