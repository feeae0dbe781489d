"""The manual agrees with the code."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import armnn
from support.commands import Command, armnn_check, armnn_convert, armnn_run

ROOT = Path(__file__).parents[2]
COMMANDS = {command.main.name: Command(command.main) for command in (armnn_run, armnn_check, armnn_convert)}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def examples(name, language):
    Path("examples").symlink_to(ROOT / "examples")
    blocks = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
    assert blocks
    return "".join(blocks)


def test_the_support_page_is_fresh():
    generated = runpy.run_path(ROOT / "docs/generate_support.py")["page"]()
    assert page("support") == generated, "run python docs/generate_support.py"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_page_has_every_option_and_its_examples_run(name):
    options = {flag for parameter in COMMANDS[name].main.params for flag in parameter.opts if flag.startswith("-")}
    assert options <= set(re.findall(r"`(-[\w-]+)", page(name)))
    for line in examples(name, "sh").splitlines():
        command, *arguments = shlex.split(line, comments=True)
        COMMANDS[command](*arguments)


def test_the_python_page_has_every_public_name_and_its_examples_run():
    assert set(re.findall(r"`armnn\.(\w+)", page("python"))) - {"backends"} == set(armnn.__all__)
    names = {}
    exec(examples("python", "python"), names)
    assert names["best"] == "triangle"
