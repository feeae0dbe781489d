"""Checks, converts and runs neural networks. The names in `__all__` are the whole public interface."""

from .core.backends.protocol import Timing
from .core.backends.registry import backend_names
from .core.errors import Error
from .core.files import replacing
from .core.graph import Graph
from .core.metadata import Metadata
from .core.optimizer import optimize
from .core.runtime.comparison import Comparison, LayerComparison, Reproducer, compare
from .core.runtime.differences import Difference, difference
from .core.runtime.network import Network
from .core.runtime.pipeline import check, compile
from .core.runtime.report import BackendReport, LayerReport, PartitionReport, Report
from .core.runtime.stages import PartitionProfile
from .core.tensor import Quantization, TensorInfo
from .parsers import load
from .serializer import RELEASES, Footprint, Obstacle, footprint, obstacles, save

__all__ = [
    "RELEASES",
    "BackendReport",
    "Comparison",
    "Difference",
    "Error",
    "Footprint",
    "Graph",
    "LayerComparison",
    "LayerReport",
    "Metadata",
    "Network",
    "Obstacle",
    "PartitionProfile",
    "PartitionReport",
    "Quantization",
    "Report",
    "Reproducer",
    "TensorInfo",
    "Timing",
    "backend_names",
    "check",
    "compare",
    "compile",
    "difference",
    "footprint",
    "load",
    "obstacles",
    "optimize",
    "replacing",
    "save",
]
