import os
import zlib
from pathlib import Path

import hypothesis
import numpy as np
import pytest

from support import skips

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


class PlainFolders:
    """Else pytest imports the checkout as a package of its folder's name, which fails if that is no identifier."""

    def pytest_collect_directory(self, path, parent):
        return pytest.Dir.from_parent(parent, path=path)


def pytest_addoption(parser):
    skips.add_options(parser)


def pytest_configure(config):
    skips.install(config)
    config.pluginmanager.register(PlainFolders())  # This file's own hooks apply only below it.


@pytest.fixture(autouse=True, scope="session")
def private_code_cache(tmp_path_factory):
    """Keeps generated code out of the user's cache, and the user's cache out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARMNN_CACHE", str(tmp_path_factory.mktemp("code")))
        yield


@pytest.fixture
def rng(request):
    """Seeded by the test's name: repeatable, yet different from case to case."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(scope="session")
def models():
    """The folder of real models."""
    if not os.environ.get("ARMNN_MODELS"):
        pytest.skip("set ARMNN_MODELS to a folder of real models with a manifest.json")
    return Path(os.environ["ARMNN_MODELS"])
