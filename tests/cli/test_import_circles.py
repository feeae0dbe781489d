"""Imports run one way among modules too, counting those inside functions and those made only for annotations."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def modules_of(root):
    """The source files by their modules' names."""
    paths = [path for marker in root.glob("*/__init__.py") for path in marker.parent.rglob("*.py")]
    parts = {path: path.relative_to(root).with_suffix("").parts for path in [root / "__init__.py", *paths]}
    return {".".join(["armnn", *names]).removesuffix(".__init__"): path for path, names in parts.items()}


def imported_by(module, modules):
    path = modules[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    stub = path.with_suffix(".pyi")  # It holds the imports that a package puts off.
    for node in ast.walk(ast.parse((stub if stub.exists() else path).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (name if (name := f"{source}.{alias.name}") in modules else source for alias in node.names)


def check_no_circle(root):
    modules = modules_of(root)
    TopologicalSorter({module: set(imported_by(module, modules)) for module in modules}).prepare()


def test_no_module_is_in_an_import_circle():
    check_no_circle(ROOT)


def test_a_circle_that_only_annotations_close_is_found(tmp_path):
    (tmp_path / "part").mkdir()
    sources = {
        "__init__.py": "",
        "part/__init__.py": "",
        "part/a.py": "from . import b",
        "part/b.py": "if TYPE_CHECKING:\n    from .a import A",
    }
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    with pytest.raises(CycleError):
        check_no_circle(tmp_path)
