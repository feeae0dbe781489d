"""GpuAcc as the runtime sees it."""

from ...errors import UnsupportedError
from ...graph import Graph
from ...locks import cached_property
from ...optimizer.driver import apply_rewrites
from ...optimizer.folding import expand_composite, fold_constants
from ..fusion import fuse_into_producer
from ..protocol import Backend, Executable, Options
from ..rewrites import REWRITES
from ..rewrites.reductions import expand_softmax
from .device import Device, choose
from .plan import LaunchList
from .rules import rules_for


class GpuAcc(Backend):
    """Runs OpenCL kernels generated for the model's exact shapes."""

    name = "GpuAcc"
    has_own_memory = True

    def __init__(self, options: Options = Options()) -> None:  # noqa: B008 (it is frozen)
        super().__init__(options)
        self.rules = rules_for(lambda: self.device)

    @cached_property
    def device(self) -> Device:
        try:
            from .driver import devices
        except ImportError as error:
            raise UnsupportedError(f"pyopencl cannot be imported ({error}); pip install 'armnn-tools[gpu]'") from None
        return choose(devices(), self.options.device)

    def why_unavailable(self) -> str | None:
        try:
            self.describe()
        except UnsupportedError as error:
            return str(error)
        return None

    def describe(self) -> str:
        return str(self.device)

    def rewrite(self, partition: Graph) -> Graph:
        primitive = apply_rewrites(partition, [fold_constants, expand_composite, expand_softmax, *REWRITES])
        return apply_rewrites(primitive, [fuse_into_producer])

    def compile(self, partition: Graph) -> Executable:
        from .program import GpuExecutable

        return GpuExecutable(LaunchList(partition, self.device))
