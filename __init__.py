"""Checks, converts and runs neural networks. The names in `__all__` are the whole public interface."""

from .core.errors import Error
from .core.graph import Graph
from .core.optimizer import optimize
from .core.runtime.network import Network
from .core.runtime.pipeline import check, compile
from .core.runtime.report import LayerReport, PartitionReport, Report
from .core.tensor import Quantization, TensorInfo
from .parsers import load
from .serializer import RELEASES, Obstacle, obstacles, save

__all__ = [
    "RELEASES",
    "Error",
    "Graph",
    "LayerReport",
    "Network",
    "Obstacle",
    "PartitionReport",
    "Quantization",
    "Report",
    "TensorInfo",
    "check",
    "compile",
    "load",
    "obstacles",
    "optimize",
    "save",
]
