"""CI's guard against tests that skip."""

import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]
SOURCES = {
    "conftest.py": "from support.skips import add_options as pytest_addoption, install as pytest_configure",
    "test_module.py": "import pytest\npytest.importorskip('absent_module')",
    "test_spared.py": "import pytest\ndef test_it(): pytest.skip('any reason')",
    "test_others.py": """import pytest
def test_inside(): pytest.skip('no browser')
@pytest.mark.skipif(True, reason='no compiler')
def test_marked(): pass
def test_spared(): pytest.skip('there are no models here')
@pytest.mark.xfail
def test_known(): assert False
""",
}


def test_every_skip_fails_but_those_that_are_spared(tmp_path):
    for name, source in SOURCES.items():
        (tmp_path / name).write_text(source)
    options = ["--fail-skips", "--may-skip=no models", "--may-skip=test_spared.py", "--continue-on-collection-errors"]
    command = [sys.executable, "-m", "pytest", "-q", "-o", f"pythonpath='{TESTS}'", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "1 failed, 2 skipped, 1 xfailed, 2 errors" in result.stdout
