"""Holds GpuAcc to CpuRef. Each distinct kernel takes a tenth of a second to build, so cases are chosen sparingly."""

import armnn
from armnn.core.backends.opencl.backend import GpuAcc
from support.cpu_cases import Cases
from support.graphs import keeping_narrow_floats


def backend_on(device):
    backend = GpuAcc()
    backend.device = device
    return backend


class DeviceCases(Cases):
    def check(self, device, tolerance=None, compare=None):
        """Runs on GpuAcc alone; twice, since the second run finds used memory."""
        with keeping_narrow_floats():
            network = armnn.compile(self.graph, [backend_on(device)])
        for _ in range(2):
            self.verify(network.run(self.feeds), tolerance, compare)
        return network
