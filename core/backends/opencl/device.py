"""What the kernels need to know of a device, and the choice among several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import UnsupportedError


@dataclass(frozen=True)
class Device:
    name: str
    kind: str
    """GPU, CPU or accelerator."""
    vector_lanes: int
    max_group_size: int
    local_bytes: int
    max_buffer_bytes: int
    has_float64: bool
    divides_exactly: bool
    """Whether it can round quotients correctly. OpenCL otherwise allows them an error of 2.5 units."""
    has_int64: bool = True
    """The embedded profile makes `long` optional."""
    handle: Any = None
    """The driver's own object."""

    @property
    def is_cpu(self) -> bool:
        return self.kind == "CPU"

    def __str__(self) -> str:
        return f"{self.name} ({self.kind})"


def choose(devices: Sequence[Device], wanted: str | None) -> Device:
    """The device at a position in the list, or the first with that text in its name or kind. GPUs come first."""
    ranked = sorted(devices, key=lambda device: (not device.has_int64, device.kind != "GPU", device.is_cpu))
    numbered = {str(position): device for position, device in enumerate(ranked)}
    text = (wanted or "0").strip().casefold()
    found = numbered.get(text) if text.isdigit() else next((d for d in ranked if text in str(d).casefold()), None)
    if found is None:
        listed = "; ".join(f"{position}: {device}" for position, device in numbered.items())
        raise UnsupportedError(f"there is no OpenCL device {wanted!r}; give --device a number or a name from {listed}")
    if not found.has_int64:  # Exact sums and the checks of indices are made in them.
        raise UnsupportedError(f"{found} has no 64-bit integers (cles_khr_int64); use another device or backend")
    return found
