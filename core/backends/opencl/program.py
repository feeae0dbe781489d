"""Puts a plan on its device, and runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyopencl as cl

from ...errors import UnsupportedError, within
from ...tensor import INT64, UINT8, Array, DType, Shape
from ..protocol import Executable, Timing
from ..views import Buffer, View
from .codegen.kernel import power_of_two_within, tile_count
from .device import Device
from .driver import build, calling_driver, context
from .memory import share_memory
from .plan import LaunchList
from .site import Launch

GROUP_SIZE = 64
"""A multiple of the number of work-items that any common GPU runs in lockstep."""

PRELUDE = """\
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
"""


@dataclass(frozen=True)
class _BoundKernel:
    """A kernel with its arguments set. It does not keep their memory alive, so that is held here."""

    kernel: cl.Kernel
    arguments: list[cl.Buffer | Array]
    items: int
    group_size: int

    def enqueue(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (self.items,), (self.group_size,))


@dataclass(frozen=True)
class _Port:
    """Where an array that crosses the border lies on the device."""

    memory: cl.Buffer
    byte_offset: int
    shape: Shape
    dtype: DType

    def write(self, queue: cl.CommandQueue, array: Array) -> cl.Event:
        return cl.enqueue_copy(queue, self.memory, _bytes(array), dst_offset=self.byte_offset, is_blocking=False)

    def read(self, queue: cl.CommandQueue, array: Array) -> cl.Event:
        return cl.enqueue_copy(queue, _bytes(array), self.memory, src_offset=self.byte_offset, is_blocking=False)


class GpuExecutable(Executable):
    """A run enqueues its copies and kernels in order, and waits once. The checks' records travel as a last array."""

    def __init__(self, plan: LaunchList) -> None:
        device, self._checks = plan.shared.device, plan.shared.checks
        records = View(plan.shared.records, INT64, (plan.shared.records.nbytes // INT64.itemsize,), (1,))
        arguments, results = [*plan.arguments, records], [*plan.results, records]
        launches = [launch for stage in plan.stages for launch in stage.launches]
        with calling_driver():
            self._queue = cl.CommandQueue(context(device), properties=cl.command_queue_properties.PROFILING_ENABLE)
            memory = _allocate(device, arguments, launches, results)
            calls = _prepare(device, launches, memory)
            # Drivers put off allocating and much of building until a kernel first runs, which can take seconds.
            _wait([call.enqueue(self._queue) for call in calls])
        in_turn = iter(calls)
        self._stages = [(stage.timing, [next(in_turn) for _ in stage.launches]) for stage in plan.stages]
        self._arguments, self._results = (
            [_Port(memory[view.buffer], view.offset * view.dtype.itemsize, view.shape, view.dtype) for view in views]
            for views in (arguments, results)
        )

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        return self._run(arguments)[0]

    def timings(self, arguments: Sequence[Array]) -> list[Timing]:
        results, events = self._run(arguments)
        rows = [
            Timing("CopyToDevice", (), 0, 0, sum(array.nbytes for array in arguments)),
            *(timing for timing, _ in self._stages),
            Timing("CopyFromDevice", (), 0, 0, sum(array.nbytes for array in results)),
        ]
        with calling_driver():
            nanoseconds = [sum(event.profile.end - event.profile.start for event in row) for row in events]
        return [replace(row, seconds=time / 1e9) for row, time in zip(rows, nanoseconds, strict=True)]

    def _run(self, arguments: Sequence[Array]) -> tuple[list[Array], list[list[cl.Event]]]:
        queue, results = self._queue, [np.empty(port.shape, port.dtype) for port in self._results]
        given = zip(self._arguments, [*arguments, np.zeros_like(results[-1])], strict=True)
        with calling_driver():
            # The events of copies must be held until the end: one that is dropped waits for its copy.
            events = [
                [port.write(queue, array) for port, array in given if array.size],
                *([call.enqueue(queue) for call in calls] for _, calls in self._stages),
                [port.read(queue, array) for port, array in zip(self._results, results, strict=True) if array.size],
            ]
            _wait([event for row in events for event in row])
        records = results.pop()
        for check in self._checks:
            with within(check.layer):
                check.judge(records[check.records])
        return results, events


def _wait(events: list[cl.Event]) -> None:
    """Unlike finishing the queue, this reports a command that failed."""
    if events:
        cl.wait_for_events(events)


def _allocate(
    device: Device, arguments: list[View], launches: list[Launch], results: list[View]
) -> dict[Buffer, cl.Buffer]:
    inner = ([argument for argument in launch.arguments if isinstance(argument, Buffer)] for launch in launches)
    homes = share_memory([[view.buffer for view in arguments], *inner, [view.buffer for view in results]])
    memory = {home: _device_buffer(device, home) for home in dict.fromkeys(homes.values())}
    return {buffer: memory[home] for buffer, home in homes.items()}


def _device_buffer(device: Device, buffer: Buffer) -> cl.Buffer:
    if buffer.nbytes > device.max_buffer_bytes:
        raise UnsupportedError(
            f"a layer needs {buffer.nbytes} bytes of working memory, but the largest buffer of {device} holds "
            f"{device.max_buffer_bytes}; use a smaller input or another backend"
        )
    if buffer.value is None or not buffer.nbytes:
        return cl.Buffer(context(device), cl.mem_flags.READ_WRITE, max(1, buffer.nbytes))
    return cl.Buffer(context(device), cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=_bytes(buffer.value))


def _prepare(device: Device, launches: list[Launch], memory: Mapping[Buffer, cl.Buffer]) -> list[_BoundKernel]:
    """Builds one program, in which launches with the same source share a kernel."""
    if not launches:
        return []
    names = {source: f"k{index}" for index, source in enumerate(dict.fromkeys(launch.source for launch in launches))}
    program = build(device, PRELUDE + "".join(f"kernel void {name}{source}" for source, name in names.items()))
    return [_call(device, cl.Kernel(program, names[launch.source]), launch, memory) for launch in launches]


def _call(device: Device, kernel: cl.Kernel, launch: Launch, memory: Mapping[Buffer, cl.Buffer]) -> _BoundKernel:
    arguments = [memory[each] if isinstance(each, Buffer) else _bytes(each) for each in launch.arguments]
    for position, argument in enumerate(arguments):
        kernel.set_arg(position, argument)
    # A kernel that needs many registers may allow fewer work-items than its device does.
    limit = min(
        device.max_group_size, kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
    )
    if launch.team > 1:
        size = power_of_two_within(min(limit, launch.team))
        return _BoundKernel(kernel, arguments, launch.items * size, size)
    # Small launches are cut finer, so that every core gets a part.
    size = power_of_two_within(min(limit, GROUP_SIZE, launch.items // 8))
    return _BoundKernel(kernel, arguments, tile_count(launch.items, size) * size, size)


def _bytes(array: Array) -> Array:
    """A view if the array is contiguous. Python's buffer protocol does not know bfloat16."""
    return array.ravel().view(UINT8)
