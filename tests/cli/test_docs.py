"""The manual agrees with the code."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import armnn
from armnn import data
from support.commands import Command, armnn_check, armnn_convert, armnn_run

ROOT = Path(__file__).parents[2]
COMMANDS = {command.main.name: Command(command.main) for command in (armnn_run, armnn_check, armnn_convert)}
SHARED_PAGES = ("diagnosis", "moving-from-arm-nn")


def page(name):
    return (ROOT / ("" if name == "README" else "docs") / f"{name}.md").read_text(encoding="utf-8")


def examples(name, language):
    Path("examples").symlink_to(ROOT / "examples")
    blocks = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
    assert blocks
    return "".join(blocks)


def test_the_support_page_is_fresh():
    generated = runpy.run_path(ROOT / "docs/generate_support.py")["page"]()
    assert page("support") == generated, "run python docs/generate_support.py"


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_option(name):
    options = {flag for parameter in COMMANDS[name].main.params for flag in parameter.opts if flag.startswith("-")}
    assert options <= set(re.findall(r"`(-[\w-]+)", "".join(map(page, (name, *SHARED_PAGES)))))


@pytest.mark.parametrize("name", [*COMMANDS, *SHARED_PAGES, "backends", "export", "README"])
def test_the_commands_on_a_page_run(name):
    for line in examples(name, "sh").splitlines():
        command, *arguments = shlex.split(line, comments=True)
        if command not in ("make", "pip"):  # .ci/run runs those.
            COMMANDS[command](*arguments)


def test_the_python_page_has_every_public_name():
    assert set(re.findall(r"`armnn\.(\w+)", page("python"))) == set(armnn.__all__)


def test_the_data_page_has_every_public_name():
    assert set(re.findall(r"`data\.(\w+)", page("data"))) == set(data.__all__)


@pytest.mark.parametrize("name", ["python", "data"])
def test_the_python_example_names_the_triangle(name):
    names = {}
    exec(examples(name, "python"), names)
    assert names["best"] == "triangle"


def test_the_example_of_open_sizes_runs():
    names = {}
    exec(examples("shapes", "python"), names)
    assert names["outputs"]["probabilities"].shape == (64, 5)


def test_the_readme_s_python_example_runs():
    names = {}
    exec(examples("README", "python"), names)
    assert names["outputs"]["probabilities"].sum() == pytest.approx(1)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
            target = path.parent / (file or path.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.name}: {file}#{anchor}")
    assert broken == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
