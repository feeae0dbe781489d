import pytest

from armnn.core.backends import registry


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def more_backends(monkeypatch):
    for name in ("Picky", "Distant", "Absent", "Faulty"):
        monkeypatch.setitem(registry.BUILT_IN, name, f"support.commands:{name}")
