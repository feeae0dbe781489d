"""On a device, the last test: the others must have run every kind of kernel there."""

from armnn.core.backends.cpu.kernels.kernel import Kernel
from support.on_device import EXECUTED


def concrete(kind):
    return {leaf for subclass in kind.__subclasses__() for leaf in concrete(subclass)} or {kind}


def test_every_kernel_has_been_executed():
    assert {kind.__name__ for kind in concrete(Kernel) - EXECUTED} == set()
