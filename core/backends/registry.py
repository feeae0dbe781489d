"""Finds backends by name: ours, and those that other packages add under the entry point group `armnn.backends`."""

import pkgutil
from collections.abc import Iterable

from ..errors import UnsupportedError
from .protocol import Backend

DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")
BUILT_IN = {"CpuAcc": f"{__package__}.cpu.backend:CpuAcc", "CpuRef": f"{__package__}.reference.backend:CpuRef"}


def backend_locations() -> dict[str, str]:
    """Where the class of each known backend is."""
    from importlib.metadata import entry_points  # Slow to import, and most runs name only built-in backends.

    added = {entry.name: entry.value for entry in entry_points(group="armnn.backends") if entry.name not in BUILT_IN}
    return BUILT_IN | added


def find_backends(wanted: Iterable[str | Backend] | None) -> list[Backend]:
    """The backends in order of preference, without repeats."""
    items = DEFAULT_BACKENDS if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    found: dict[str, Backend] = {}
    for backend in (item if isinstance(item, Backend) else _named(item) for item in items):
        found.setdefault(backend.name, backend)
    if not found:
        raise UnsupportedError(f"no backend was named; choose from {', '.join(backend_locations())}")
    return list(found.values())


def _named(name: str) -> Backend:
    locations = BUILT_IN if name in BUILT_IN else backend_locations()
    for known, location in locations.items():
        if known.casefold() == name.casefold():
            backend: Backend = pkgutil.resolve_name(location)()
            return backend
    raise UnsupportedError(f"there is no backend named {name!r}; choose from {', '.join(locations)}")
