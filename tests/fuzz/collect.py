"""A pytest plugin that keeps every small model that the tests load: pytest -p fuzz.collect --collect-models FOLDER"""

import zlib
from pathlib import Path

import armnn

MAX_BYTES = 30_000


def pytest_addoption(parser):
    parser.addoption("--collect-models", type=Path, required=True)


def pytest_configure(config):
    folder, load = config.getoption("collect_models"), armnn.load
    folder.mkdir(parents=True, exist_ok=True)

    def load_and_keep(path, *arguments, **options):
        graph = load(path, *arguments, **options)
        if len(content := Path(path).read_bytes()) <= MAX_BYTES:
            (folder / f"{zlib.crc32(content):08x}{Path(path).suffix}").write_bytes(content)
        return graph

    armnn.load = load_and_keep
