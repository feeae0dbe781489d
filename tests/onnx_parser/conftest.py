import pytest

from support.onnx_models import BACKENDS


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param
