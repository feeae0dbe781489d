"""Makes CpuAcc export whatever it compiles, and run it on an emulated Arm CPU. Python itself stays on this one."""

from contextlib import contextmanager
from unittest.mock import patch

from armnn.core.backends.cpu import backend
from armnn.core.backends.cpu.export import program
from armnn.core.backends.cpu.image import compiler
from armnn.core.backends.cpu.image.arena import plan_arena
from armnn.core.backends.cpu.targets import find_target
from armnn.core.backends.protocol import Executable
from armnn.core.errors import InputError
from support.devices import DEVICES, OWN_MEMORY, Exported
from support.guard_pages import Guards

EXECUTED = set()
"""The classes of the kernels that have run."""


class OnDevice(Executable):
    def __init__(self, cpu, graph):
        self._threads = cpu.options.threads
        self._program = program.ExportedProgram(graph, cpu.target, "net")
        self.image = self._program.image
        device = DEVICES[cpu.target.name]
        self._exported = Exported(graph, device, lambda path: self._program.write(path, graph, None))
        self._answers = {}

    def __call__(self, arguments):
        """Both kinds of context must give the same bytes."""
        key = tuple(array.tobytes() for array in arguments)
        if key not in self._answers:
            feeds = dict(zip(self._exported.graph.inputs, arguments, strict=True))
            (results,), (alone,) = self._exported.run_in_contexts([self._threads, OWN_MEMORY], [feeds])
            if isinstance(results, str):
                raise InputError(results)
            assert all(results[name].tobytes() == alone[name].tobytes() for name in results)
            EXECUTED.update(type(routine.kernel) for routine in self.image.routines)
            self._answers[key] = results.values()
        return [array.copy() for array in self._answers[key]]

    def timings(self, arguments):
        """The steps, without their times."""
        schedules = self.image.schedules
        return [work for work in schedules[max(schedules)].work if work.kernel]


def _remembering(object_code):
    """A test may compile its graph for each number of threads, which an export learns only when it runs."""
    made = {}

    def compile_once(module, target):
        text = str(module)
        if text not in made:
            made[text] = object_code(text, target)
        return made[text]

    return compile_once


@contextmanager
def running_on(name):
    """Inside, this instruction set is the default. States are passed in and out, since each run is a process."""
    with (
        patch.object(program, "THREAD_COUNTS", (1, 3)),
        patch.object(compiler, "object_code", _remembering(compiler.object_code)),
        patch.object(Guards, "plan_arena", staticmethod(plan_arena)),  # The device's program has guards of its own.
        patch.object(backend, "find_target", lambda cpu: find_target(cpu or name)),
        patch.multiple(backend.CpuAcc, compile=lambda cpu, graph: OnDevice(cpu, graph), updates_states=False),
    ):
        yield
