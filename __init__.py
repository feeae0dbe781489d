"""Checks, converts and runs neural networks. The names in `__all__` are the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from .core.backends.protocol import Timing
from .core.backends.registry import backend_names
from .core.errors import Error
from .core.files import replacing
from .core.graph import Graph
from .core.metadata import Metadata
from .core.provenance import open_shapes, with_metadata
from .core.runtime.differences import Difference, difference
from .core.runtime.network import Network
from .core.runtime.pipeline import check, compile, optimize
from .core.runtime.report import BackendReport, LayerReport, PartitionReport, Report
from .core.runtime.variant import PartitionProfile
from .core.tensor import Quantization, TensorInfo
from .parsers import load
from .serializer import RELEASES, Footprint, Obstacle, footprint, obstacles, save

if TYPE_CHECKING:
    from .core.quantize import LayerLoss, OutputLoss, Quantized, quantize, quantize_with_report
    from .core.runtime.comparison import Comparison, LayerComparison, Reproducer, compare
    from .delegate import Delegate, DelegateReport, OperatorReport, load_delegate

_SLOW_TO_IMPORT = {
    **dict.fromkeys(("LayerLoss", "OutputLoss", "Quantized", "quantize", "quantize_with_report"), ".core.quantize"),
    **dict.fromkeys(("Comparison", "LayerComparison", "Reproducer", "compare"), ".core.runtime.comparison"),
    **dict.fromkeys(("Delegate", "DelegateReport", "OperatorReport", "load_delegate"), ".delegate"),
}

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
    "LayerLoss",
    "LayerReport",
    "Metadata",
    "Network",
    "Obstacle",
    "OperatorReport",
    "OutputLoss",
    "PartitionProfile",
    "PartitionReport",
    "Quantization",
    "Quantized",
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
    "open_shapes",
    "optimize",
    "quantize",
    "quantize_with_report",
    "replacing",
    "save",
    "with_metadata",
]


def __getattr__(name: str) -> object:
    """What needs the optimizer or LLVM is imported when it is first asked for, so that a cached model starts sooner."""
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_SLOW_TO_IMPORT[name], __name__), name)
