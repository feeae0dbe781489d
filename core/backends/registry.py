"""Finds backends by name: ours, and those that other packages add under the entry point group `armnn.backends`."""

import pkgutil
from collections.abc import Iterable

from ..errors import UnsupportedError
from .protocol import Backend, Options

DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")
BUILT_IN = {
    "CpuAcc": f"{__package__}.cpu.backend:CpuAcc",
    "CpuRef": f"{__package__}.reference.backend:CpuRef",
    "GpuAcc": f"{__package__}.opencl.backend:GpuAcc",
    "TosaRef": f"{__package__}.tosa.backend:TosaRef",
}


def _locations() -> dict[str, str]:
    """Where the class of each known backend is."""
    from importlib.metadata import entry_points  # Slow to import, and most runs name only built-in backends.

    added = {entry.name: entry.value for entry in entry_points(group="armnn.backends") if entry.name not in BUILT_IN}
    return BUILT_IN | added


def backend_names() -> list[str]:
    """Every backend that can be asked for, whether or not it is available on this machine."""
    return list(_locations())


def find_backends(wanted: Iterable[str | Backend] | None, options: Options | None = None) -> list[Backend]:
    """The backends in order of preference, without repeats. One given as an object keeps its own options."""
    items = DEFAULT_BACKENDS if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    found: dict[str, Backend] = {}
    for backend in (item if isinstance(item, Backend) else _named(item, options or Options()) for item in items):
        found.setdefault(backend.name, backend)
    if not found:
        raise UnsupportedError(f"no backend was named; choose from {', '.join(backend_names())}")
    return list(found.values())


def _named(name: str, options: Options) -> Backend:
    locations = BUILT_IN if name in BUILT_IN else _locations()
    for known, location in locations.items():
        if known.casefold() == name.casefold():
            return _imported(known, location)(options)
    raise UnsupportedError(f"there is no backend named {name!r}; choose from {', '.join(locations)}")


def _imported(name: str, location: str) -> type[Backend]:
    try:
        kind: type[Backend] = pkgutil.resolve_name(location)
    except (ImportError, AttributeError) as error:
        raise UnsupportedError(f"the backend {name!r} cannot be imported ({error}); install it again") from error
    return kind
