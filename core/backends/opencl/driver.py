"""Finds OpenCL devices and builds programs for them."""

import contextlib
import functools
import os
import tempfile
import warnings
from collections.abc import Iterator

import platformdirs
import pyopencl as cl

from ...errors import UnsupportedError
from .device import Device

GPU_LANES = 4
"""GPUs load 128 bits at a time, even those that say they prefer scalars."""

_KINDS = {cl.device_type.GPU: "GPU", cl.device_type.CPU: "CPU"}


@contextlib.contextmanager
def calling_driver() -> Iterator[None]:
    """Surrounds every use of the driver, so that what goes wrong there becomes one line."""
    if _first_caller() != os.getpid():  # The driver's threads are gone, and a call would wait for them for ever.
        raise UnsupportedError("OpenCL does not survive a fork; start the process with the method 'spawn'")
    try:
        yield
    except cl.Error as error:
        first, *log = str(error).splitlines()
        finding = next((f" ({line.strip()})" for line in log if "error" in line.casefold()), "")
        raise UnsupportedError(f"the OpenCL driver reports {first}{finding}; try another device or backend") from None


@functools.cache
def _first_caller() -> int:
    return os.getpid()


def devices() -> list[Device]:
    _require_cache_folder()
    found: list[Device] = []
    # To have no platform is an error in OpenCL, and one broken platform should not hide the others.
    with calling_driver(), contextlib.suppress(cl.LogicError):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                found += map(_described, filter(_is_usable, platform.get_devices()))
    if not found:
        raise UnsupportedError(
            "no OpenCL 1.2 device was found; install your GPU's driver, or for the CPU: apt install pocl-opencl-icd"
        )
    return found


def _require_cache_folder() -> None:
    """Without one PoCL hides its device, and pyopencl fails at the first kernel."""
    folder = platformdirs.user_cache_path()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UnsupportedError(
            f"OpenCL cannot keep its programs in {folder} ({error.strerror}); set XDG_CACHE_HOME to a writable folder"
        ) from None


def _is_usable(device: cl.Device) -> bool:
    is_too_old = device.version.startswith(("OpenCL 1.0", "OpenCL 1.1"))
    return bool(device.available and device.compiler_available and device.endian_little and not is_too_old)


def _described(device: cl.Device) -> Device:
    kind = next((name for flag, name in _KINDS.items() if device.type & flag), "accelerator")
    return Device(
        name=device.name.strip(),
        kind=kind,
        vector_lanes=min(16, max(1, device.preferred_vector_width_float)) if kind == "CPU" else GPU_LANES,
        max_group_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        local_bytes=device.local_mem_size,
        max_buffer_bytes=device.max_mem_alloc_size,
        has_float64="cl_khr_fp64" in device.extensions.split(),
        divides_exactly=bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        has_int64=device.profile == "FULL_PROFILE" or "cles_khr_int64" in device.extensions.split(),
        handle=device,
    )


@functools.cache
def context(device: Device) -> cl.Context:
    return cl.Context([device.handle])


@functools.lru_cache(maxsize=64)
def build(device: Device, source: str) -> cl.Program:
    """Between processes, pyopencl keeps the binary on disk, unless the driver is known to do that itself."""
    options = ["-cl-std=CL1.2", "-w", *["-cl-fp32-correctly-rounded-divide-sqrt"] * device.divides_exactly]
    program = cl.Program(context(device), source)
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):  # Some drivers always write a log.
        program.build(options)
    return program
