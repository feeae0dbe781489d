"""Backends for tests of the runtime: CpuRef under other names, with fewer layers or with a fault."""

from armnn.core.backends.protocol import Backend, Executable, Options
from armnn.core.backends.reference.backend import CpuRef
from armnn.core.backends.rules import Rules


class Limited(Backend):
    """Takes only some kinds of layer. `watch(graph, arguments, results)` sees each call, and may change its results."""

    def __init__(self, name, *kinds, watch=None, **options):
        super().__init__(Options(**options))
        self.name, self.rules, self.watch = name, Rules(kinds or CpuRef.rules.kernels), watch

    def compile(self, partition):
        executable = CpuRef().compile(partition)
        return _Watched(executable, partition, self.watch) if self.watch else executable


class _Watched(Executable):
    def __init__(self, executable, graph, watch):
        self.executable, self.graph, self.watch = executable, graph, watch

    def __call__(self, arguments):
        results = self.executable(arguments)
        self.watch(self.graph, arguments, results)
        return results

    def timings(self, arguments):
        return self.executable.timings(arguments)


class Absent(Backend):
    name = "Absent"
    rules = CpuRef.rules

    def why_unavailable(self):
        return "the driver is missing; install it"

    def describe(self):
        raise AssertionError("an unavailable backend was asked")

    compile = fast_float = describe
