"""The releases of Arm NN that a file can be written for, and what their tensors can be."""

from dataclasses import dataclass

from ..core.errors import UnsupportedError
from ..core.tensor import BOOL, FLOAT16, FLOAT32, INT8, INT16, INT32, INT64, UINT8, TensorInfo

MAX_RANK = 5

# The few layers that Arm NN's reference backend runs on these types. No more is assumed of 24.11 than of 23.08.
_OLD_ARITHMETIC = ("Addition", "Subtraction", "Multiplication", "Division", "Maximum", "Minimum")
_OLD_ON_INT32 = (*_OLD_ARITHMETIC, "ArgMinMax", "Comparison", "Constant", "Fill", "Gather", "Reshape")
_OLD_LAYERS_BY_TYPE = {INT32: _OLD_ON_INT32, BOOL: (), INT64: ()}
_LAYERS_BY_TYPE = {
    INT32: (*_OLD_ON_INT32, "Cast", "Concat", "ElementwiseBinary", "GatherNd", "ScatterNd", "Slice", "Tile"),
    BOOL: ("Comparison", "ElementwiseUnary", "LogicalBinary", "Reshape"),
    INT64: (),
}


@dataclass(frozen=True)
class Obstacle:
    """A layer, input or state that Arm NN cannot run."""

    name: str
    type: str
    """The kind of layer, or else "Input" or "State"."""
    operators: tuple[str, ...]
    """The operators of the source model that it stands for."""
    reason: str


@dataclass(frozen=True)
class Release:
    last_layer: str
    """The last member of the union of layers that it knows."""
    lacks: tuple[str, ...] = ()
    """The members of enumerations that it does not know."""
    is_old: bool = False
    """Whether it has weights inline, the old depthwise order and no ElementwiseBinary."""
    is_named: bool = True
    """Without a name, any release may come to read the file, so it must hold nothing that one would misread."""

    @property
    def heeds_all_fields(self) -> bool:
        """20.08 ignores the axis of Softmax and Gather, the mode of Pad and the value of Fill, and misreads L2."""
        return self.is_named and not self.is_old

    def type_fault(self, table: str, data: TensorInfo) -> str | None:
        """Why this layer of the file does not run on such data, if it does not."""
        layers = (_OLD_LAYERS_BY_TYPE if self.is_old else _LAYERS_BY_TYPE).get(data.dtype)
        if layers is not None and table not in layers:
            return f"{table} does not take {data.dtype}"
        if data.is_per_axis and table != "Constant":
            return f"{table} does not take data with per-axis quantization"
        return None

    def fault(self, info: TensorInfo) -> str | None:
        """Why it has no such tensor, if it has not."""
        if info.rank > MAX_RANK:
            return f"a tensor has rank {info.rank}, above Arm NN's {MAX_RANK}"
        if info.size == 0:
            return "a tensor is empty"
        if info.dtype not in (BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT16, FLOAT32) or (
            info.dtype == INT64 and self.is_old
        ):
            return f"there is no type {info.dtype}"
        if not info.quantization:
            return None
        if info.dtype == INT64 or (info.is_per_axis and info.dtype not in (INT8, INT32)):
            return f"{info.dtype} cannot be quantized" + " per axis" * info.is_per_axis
        if any(info.quantization.zero_points) and (info.is_per_axis or info.dtype.itemsize > 1):
            return f"{'per-axis' if info.is_per_axis else info.dtype} quantization cannot have a zero point"
        return None


_SINCE_24_11 = ("Gelu", "FloorDiv")
_RELEASES = {
    "20.08": Release("Rank", _SINCE_24_11, is_old=True),
    "23.08": Release("Tile", _SINCE_24_11),
    "24.11": Release("ScatterNd"),
}
RELEASES = tuple(_RELEASES)


def find_release(target: str | None) -> Release:
    if target is None:
        return Release("ScatterNd", is_named=False)
    if target not in RELEASES:
        raise UnsupportedError(f"the target is {target!r}, but must be one of {', '.join(map(repr, RELEASES))}")
    return _RELEASES[target]
