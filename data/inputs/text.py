"""Numbers in text: ExecuteNetwork's files, CSV, and lists as Python prints them."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ... import Error
from ..values import Array
from ..words import counted
from .flat import Numbers

MAX_CHARACTERS = 2**27
"""Characters in a text input of armnn-run."""
SEPARATORS = str.maketrans(dict.fromkeys(",:;[]\"'", " "))
DECIMAL_COMMA = re.compile(r"\d,\d")
EMPTY_CELL = re.compile(r'(?:^|[,;]) *(?:"" *)?[,;] *"?[^\s,;"]')
# A spreadsheet's #N/A and #DIV/0! are cells, not comments.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]{1,9}[!?]).*")


def read_numbers(path: Path, text: str, skipped: Callable[[str], None] | None) -> Numbers:
    """Headings and comments are left out. Other words are refused, or reported to `skipped` and left out."""
    if len(text) > MAX_CHARACTERS:
        raise Error(f"{path}: {len(text):,} characters are above the limit of {MAX_CHARACTERS:,}; save it as .npy")
    rows: list[list[str]] = []
    headings = 0
    for number, line in enumerate(_without_name(text).splitlines(), 1):
        line = COMMENT.sub("", line)
        tokens = line.translate(SEPARATORS).split()
        words = [token for token in tokens if not is_number(token)]
        if words and not rows and not skipped and 2 * len(words) >= len(tokens) and "#" not in line:
            headings += 1
            continue
        if ";" in line and DECIMAL_COMMA.search(line):
            raise Error(f"{path}: line {number} has both ; and , between numbers; write decimals with a point")
        if words and not skipped:
            raise Error(f"{path}: {words[0][:40]!r} on line {number} is not a number")
        if EMPTY_CELL.search(line) and not skipped:
            raise Error(f"{path}: line {number} has an empty cell; fill it in, or remove its column")
        if words and skipped:
            skipped(f"{path}: skipped {counted(len(words), 'word')} on line {number}, such as {words[0][:40]!r}")
            tokens = list(filter(is_number, tokens))
        rows += [tokens] * bool(tokens)
    if not rows:
        raise Error(f"{path}: this is text without numbers; an input is an array, a picture, a sound or numbers")
    values = _parsed([token for row in rows for token in row])
    is_table = len(rows) > 1 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1
    remarks = ["text", *[f"{counted(headings, 'heading line')} skipped"] * bool(headings)]
    return Numbers(str(path), values.reshape(len(rows), -1) if is_table else values, remarks)


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _without_name(text: str) -> str:
    """ExecuteNetwork writes `name: 1 2 3`, and the name may itself hold colons or be a number."""
    _, colon, values = text.partition(": ")
    return values if colon and ":" not in values and "\n" not in text.strip() else text


def _parsed(tokens: list[str]) -> Array:
    """Whole numbers stay integers, since a float cannot hold every 64-bit one."""
    try:
        return np.array(list(map(int, tokens)), np.int64)
    except (ValueError, OverflowError):
        return np.array(list(map(float, tokens)))
