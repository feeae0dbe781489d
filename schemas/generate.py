"""Compiles armnn.fbs into the tables of generated.py. It knows only as much of the schema language as that uses."""

import re
from pathlib import Path

FOLDER = Path(__file__).parent
SCALARS = {"bool": "?", "byte": "b", "ubyte": "B", "short": "h", "int": "i", "uint": "I", "long": "q", "float": "f"}
DECLARATION = re.compile(r"\b(enum|union|struct|table) (\w+)(?: : (\w+))? \{(.*?)\}", re.DOTALL)
FIELD = re.compile(r"(\w+): (\S+?)(?: = (\S+?))?(?: \((\w+)\))?;")
HEADER = f'''"""Generated from armnn.fbs by `python -m armnn.schemas.generate`. Do not edit.

SCALARS gives each type's code for `struct` and NumPy. An enum is (base type, members), and a union its members
from tag 1 on. A struct or table is its fields, each as name: (slot, type, default). A union's tag is in the slot
before its own, and the type of a bulk vector is in braces.
"""

from typing import Any

SCALARS = {SCALARS!r}
'''
ANNOTATIONS = {
    "enum": "tuple[str, tuple[str, ...]]",
    "union": "tuple[str, ...]",
    "struct": "dict[str, tuple[int, str, Any]]",
    "table": "dict[str, tuple[int, str, Any]]",
}


def generate(schema: str) -> str:
    """The text of generated.py."""
    declarations = DECLARATION.findall(re.sub(r"//.*", "", schema))
    enums = {name: (base, _members(body)) for keyword, name, base, body in declarations if keyword == "enum"}
    unions = {name: _members(body) for keyword, name, _, body in declarations if keyword == "union"}
    defaults: dict[str, object] = {name: members[0] for name, (_, members) in enums.items()}
    defaults |= dict.fromkeys(SCALARS, 0) | {"bool": False, "float": 0.0, "string": ""}
    text = HEADER
    for section, annotation in ANNOTATIONS.items():
        text += f"\n{section.upper()}S: dict[str, {annotation}] = {{\n"
        for keyword, name, _, body in declarations:
            if keyword == section:
                text += (
                    f"    {name!r}: {enums.get(name) or unions.get(name) or _fields(body, set(unions), defaults)!r},\n"
                )
        text += "}\n"
    return text


def _members(body: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", body))


def _fields(body: str, unions: set[str], defaults: dict[str, object]) -> dict[str, tuple[int, str, object]]:
    fields, slot = {}, -1
    for name, kind, literal, attribute in FIELD.findall(body):
        slot += 2 if kind in unions else 1
        default = defaults.get(kind, () if kind.startswith("[") else None)
        if literal:
            default = literal == "true" if kind == "bool" else type(default)(literal)  # type: ignore[call-arg]
        if attribute != "deprecated":
            fields[name] = (slot, f"{{{kind[1:-1]}}}" if attribute == "bulk" else kind, default)
    return fields


if __name__ == "__main__":
    (FOLDER / "generated.py").write_text(generate((FOLDER / "armnn.fbs").read_text()))
