from .core.backends.protocol import Timing
from .core.backends.registry import backend_names
from .core.errors import Error
from .core.files import replacing
from .core.graph import Graph
from .core.metadata import Metadata
from .core.provenance import open_shapes, with_metadata
from .core.quantize import LayerLoss, OutputLoss, Quantized, quantize, quantize_with_report
from .core.runtime.comparison import Comparison, LayerComparison, Reproducer, compare
from .core.runtime.differences import Difference, difference
from .core.runtime.network import Network
from .core.runtime.pipeline import check, compile, optimize
from .core.runtime.report import BackendReport, LayerReport, PartitionReport, Report
from .core.runtime.variant import PartitionProfile
from .core.tensor import Quantization, TensorInfo
from .delegate import Delegate, DelegateReport, OperatorReport, load_delegate
from .parsers import load
from .serializer import RELEASES, Footprint, Obstacle, footprint, obstacles, save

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
