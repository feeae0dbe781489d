from dataclasses import replace

import pytest

from armnn.core.backends.opencl.backend import GpuAcc
from support.opencl_cases import DeviceCases


@pytest.fixture(scope="session")
def device(tmp_path_factory):
    """The device that GpuAcc chooses. The driver reads where its cache is when it starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("driver")))
        backend = GpuAcc()
        if why := backend.why_unavailable():
            pytest.skip(why)
        yield backend.device


@pytest.fixture
def small_gpu(device):
    """The same device, described as a modest GPU, so that the kernels for those run too."""
    limits = {"vector_lanes": 4, "max_group_size": 48, "local_bytes": 1024}
    return replace(device, kind="GPU", has_float64=False, divides_exactly=False, **limits)


@pytest.fixture(params=["device", "small_gpu"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def cases(rng):
    return DeviceCases(rng)
