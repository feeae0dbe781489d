import pytest

from support.cpu_cases import Cases


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cases(rng):
    return Cases(rng)
