"""Checks, converts and runs neural networks. The names in `__all__` are the whole public interface."""

from typing import TYPE_CHECKING

from .core.backends.protocol import Timing
from .core.backends.registry import backend_names
from .core.errors import Error
from .core.files import replacing
from .core.graph import Graph
from .core.metadata import Metadata
from .core.runtime.comparison import Comparison, LayerComparison, Reproducer, compare
from .core.runtime.differences import Difference, difference
from .core.runtime.network import Network
from .core.runtime.pipeline import check, compile, optimize
from .core.runtime.report import BackendReport, LayerReport, PartitionReport, Report
from .core.runtime.variant import PartitionProfile
from .core.tensor import Quantization, TensorInfo
from .parsers import load
from .serializer import RELEASES, Footprint, Obstacle, footprint, obstacles, save

if TYPE_CHECKING:
    from .delegate import Delegate, DelegateReport, OperatorReport, load_delegate

__all__ = [
    "RELEASES",
    "BackendReport",
    "Comparison",
    "Delegate",
    "DelegateReport",
    "Difference",
    "Error",
    "Footprint",
    "Graph",
    "LayerComparison",
    "LayerReport",
    "Metadata",
    "Network",
    "Obstacle",
    "OperatorReport",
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
    "load_delegate",
    "obstacles",
    "optimize",
    "replacing",
    "save",
]


def __getattr__(name: str) -> object:
    """The delegate is imported when it is first asked for, since it needs LLVM and the TfLite parser."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import delegate

    return getattr(delegate, name)
