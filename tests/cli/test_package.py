"""What is shipped, and what each part may import. .ci/package installs the real thing."""

import ast
import re
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import armnn

ROOT = Path(__file__).parents[2]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
SOURCES = [
    path
    for marker in ROOT.glob("*/__init__.py")
    for path in marker.parent.rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
]
CORE = ("core", "core.layers", "core.optimizer", "core.backends", "core.runtime", "core.quantize")
FOLDERS = ("common", "placement", "conversion", "results", "diagnosis", "page", "upstream", "running")
CLI = (*(f"cli.{folder}" for folder in FOLDERS), "cli")
MAY_IMPORT = {
    **{part: CORE[:index] for index, part in enumerate(CORE)},
    "schemas": (),
    "parsers": (*CORE, "schemas"),
    "serializer": (*CORE, "schemas"),
    "delegate": (*CORE, "parsers"),
    "data": (None,),
    **{part: (None, "data", *CLI[:index]) for index, part in enumerate(CLI)},
}


def package_of(path):
    return ".".join(["armnn", *path.parent.relative_to(ROOT).parts])


def imports_of(path):
    """Pairs of a module and a name from it, if there is one."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package_of(path))
            yield from ((module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)


def test_every_folder_of_source_is_a_package():
    """setup.py ships the folders that have an __init__.py."""
    assert [path for path in SOURCES if not (path.parent / "__init__.py").exists()] == []


def test_pyproject_lists_every_file_of_data():
    data = [path for path in SOURCES if path.suffix not in (".py", ".pyi")]
    assert [p for p in data if not any(map(p.match, SETUP["package-data"].get(package_of(p), ())))] == []


def test_the_commands_and_data_use_only_the_public_interface():
    used = {pair for top in ("cli", "data") for path in ROOT.glob(f"{top}/**/*.py") for pair in imports_of(path)}
    outside = {(module, name) for module, name in used if re.match(r"armnn\b(?!\.(cli|data)\b)", module)}
    assert ("armnn", "load") in outside and outside <= {("armnn", name) for name in armnn.__all__}


def test_imports_run_one_way():
    def part_of(module):
        return max((part for part in MAY_IMPORT if f"{module}.".startswith(f"armnn.{part}.")), key=len, default=None)

    against = {
        (path.relative_to(ROOT).as_posix(), module)
        for path in SOURCES
        if path.suffix in (".py", ".pyi") and (part := part_of(package_of(path)))
        for module, _ in imports_of(path)
        if module.startswith("armnn") and part_of(module) not in (part, *MAY_IMPORT[part])
    }
    assert against == {("core/optimizer/folding.py", "armnn.core.backends.reference")}, "only folding may use CpuRef"


def test_only_one_module_imports_the_peers():
    peers = ("ai_edge_litert", "onnxruntime", "openvino", "onnx.reference")
    users = {p for p in SOURCES if p.suffix == ".py" and any(module.startswith(peers) for module, _ in imports_of(p))}
    assert users == {ROOT / "cli/diagnosis/peers.py"}
