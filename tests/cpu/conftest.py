import pytest

from armnn.core.backends.cpu.codegen.target import runnable_targets
from support.cpu_cases import Cases


@pytest.fixture(params=[target.name for target in runnable_targets()])
def target(request):
    """Each instruction set that this machine runs."""
    return request.param


@pytest.fixture
def cases(rng):
    return Cases(rng)
