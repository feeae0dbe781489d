"""Turns a rewritten partition into launches of kernels."""

from dataclasses import dataclass

from ...graph import Graph, Node, Tensor
from ..protocol import Timing
from ..views import View
from .device import Device
from .kernels import KERNELS
from .site import Launch, Shared, Site


@dataclass(frozen=True)
class NodeLaunches:
    """The launches of one node, and its row of the profile."""

    timing: Timing
    launches: list[Launch]


class LaunchList:
    """`arguments` and `results` are dense. A node that only gives another view of its input has no stage."""

    def __init__(self, graph: Graph, device: Device) -> None:
        self.shared = Shared(device)
        self.stages: list[NodeLaunches] = []
        self.arguments = [View.new(tensor.shape, tensor.info.dtype) for tensor in graph.arguments]
        self._views = dict(zip(graph.arguments, self.arguments, strict=True))
        results = set(graph.results)
        for node in graph.nodes:
            self._add(node, node.output in results)
        self.results = [self._view(tensor) for tensor in graph.results]

    def _view(self, tensor: Tensor) -> View:
        if tensor.value is not None and tensor not in self._views:
            self._views[tensor] = View.constant(tensor.value)
        return self._views[tensor]

    def _add(self, node: Node, is_result: bool) -> None:
        site = Site(node, [self._view(tensor) for tensor in node.inputs], self.shared)
        view = KERNELS[type(site.layer)](site.layer, site) if node.output.info.size else site.output
        self._views[node.output] = site.dense(view) if is_result else view
        if site.launches:
            self.stages.append(NodeLaunches(site.timing, site.launches))
