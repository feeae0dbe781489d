"""Numbers in text: ExecuteNetwork's lists, tables from spreadsheets and pandas, and lists as Python prints them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ... import Error
from ..values import Array
from ..words import counted
from .flat import Numbers

MAX_CHARACTERS = 2**27
"""Characters in a text input."""
BLANK = ",:;[]\"' \t"
SEPARATORS = str.maketrans(dict.fromkeys(BLANK, " "))
TIGHT_COMMA = re.compile(r"\d,\d")
# Where a comma is not the only separator, one between two digits may be a decimal point or group thousands.
OTHER_SEPARATOR = re.compile(r';|\d\s+[-+.\d]|"[-+\d.]+,\d')
EMPTY_CELL = re.compile(r'(?:^|[,;\t]) *(?:"" *)?[,;\t] *"?[^\s,;"]')
# A spreadsheet's #N/A and #DIV/0! are cells, not comments.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]{1,9}[!?]).*")
MISSING = re.compile(r"N/?A|n/?a|<NA>|null|NULL|None|[?.-]|#.*")


class Line(NamedTuple):
    number: int
    text: str

    @property
    def tokens(self) -> list[str]:
        return self.text.translate(SEPARATORS).split()

    @property
    def delimiter(self) -> str | None:
        return next((mark for mark in ";\t," if mark in self.text), None)

    def cells(self, delimiter: str | None) -> list[str]:
        if delimiter is None or len(self.text) >= csv.field_size_limit():
            return self.tokens
        return [cell.strip() for cell in next(csv.reader([self.text], delimiter=delimiter, skipinitialspace=True))]


def read_numbers(path: Path, text: str, skipped: Callable[[str], None] | None) -> Numbers:
    """Headings and comments are left out. Other words are refused, or reported to `skipped` and left out."""
    if len(text) > MAX_CHARACTERS:
        raise Error(f"{path}: {len(text):,} characters are above the limit of {MAX_CHARACTERS:,}; save it as .npy")
    lines, remarks = list(_lines_of(_without_name(text))), ["text"]
    headings = 0 if skipped else _count_headings(lines)
    if headings:
        remarks.append(f"{counted(headings, 'heading line')} skipped")
    if headings and _has_row_names(lines[headings - 1]):
        lines = [_without_first_cell(line, lines[headings - 1].delimiter) for line in lines]
        remarks.append("row names skipped")
    rows = {line.number: row for line in lines[headings:] if (row := _numbers_on(line, path, skipped))}
    if not rows:
        raise Error(f"{path}: this is text without numbers; an input is an array, a picture, a sound or numbers")
    values = parsed([token for row in rows.values() for token in row])
    if not (headings or skipped) and _has_numbered_columns(lines[0], values):
        raise Error(f"{path}: line {lines[0].number} may be the columns' numbers; remove it, or write its 0 as 0.0")

    (first, width), *others = ((number, len(row)) for number, row in rows.items())
    odd = [(number, length) for number, length in others if length != width]
    # Only ExecuteNetwork's lists are separated by colons.
    is_free = bool(skipped) or (not headings and any(":" in line.text for line in lines))
    if odd:
        fault = f"line {first} has {counted(width, 'number')}, but line {odd[0][0]} has {odd[0][1]:,}"
        is_wrapped = not headings and odd == others[-1:] and odd[0][1] < width
        return Numbers(str(path), values, remarks, fault, is_wrapped, has_free_lines=is_free)
    is_table = headings or (others and width > 1)
    return Numbers(str(path), values.reshape(-1, width) if is_table else values, remarks, has_free_lines=is_free)


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text  # Python reads 2024_01 as a number, and nothing else does.


def _words_among(tokens: list[str]) -> list[str]:
    # Nearly every line has none, which one pass finds out several times faster.
    with suppress(ValueError):
        if list(map(float, tokens)) and "_" not in "".join(tokens):
            return []
    return [token for token in tokens if not is_number(token)]


def parsed(tokens: list[str]) -> Array:
    """Whole numbers stay integers, since a float cannot hold every 64-bit one."""
    try:
        return np.array(list(map(int, tokens)), np.int64)
    except (ValueError, OverflowError):
        return np.array(list(map(float, tokens)))


def _without_name(text: str) -> str:
    """ExecuteNetwork writes `name: 1 2 3`, and the name may itself hold colons or be a number."""
    _, colon, values = text.partition(": ")
    return values if colon and ":" not in values and "\n" not in text.strip() else text


def _lines_of(text: str) -> Iterator[Line]:
    """Those that hold anything. In nested lists, a row ends at its bracket and not at the margin."""
    if re.match(r"\s*\[\s*\[", text):
        text = "\n".join(row.strip(" ,") for row in re.split(r"\][\s\],]*", " ".join(text.split())))
    elif re.fullmatch(r"\s*\[[^\]]*\]\s*", text):
        text = " ".join(text.split())
    for number, content in enumerate(text.splitlines(), 1):
        if (kept := COMMENT.sub("", content)).strip(BLANK):
            yield Line(number, kept)


def _count_headings(lines: Sequence[Line]) -> int:
    """The lines of titles and column names. A row with words or gaps among its numbers is not one of them."""
    delimiter = lines[-1].delimiter if lines else None
    width = len(lines[-1].cells(delimiter)) if lines else 0
    for count, line in enumerate(lines):
        if _has_row_names(line):
            return count + 1
        if not _words_among(line.tokens):
            return count
        cells = line.cells(delimiter)
        words = [cell for cell in cells if cell and _words_among(Line(0, cell).tokens)]
        numbers = sum(map(bool, cells)) - len(words)
        if all(map(MISSING.fullmatch, words)) or numbers > len(words) or (numbers and len(cells) == width):
            return count
    return len(lines)


def _has_row_names(heading: Line) -> bool:
    """pandas and R write a column of row names, and leave its heading empty. pandas may number the others."""
    first, *names = heading.cells(heading.delimiter) or [""]
    if first or not names:
        return False
    are_words = all(name and not is_number(name) and not MISSING.fullmatch(name) for name in names)
    return are_words or names == list(map(str, range(len(names))))


def _without_first_cell(line: Line, delimiter: str | None) -> Line:
    cells = [f'"{cell}"' for cell in line.cells(delimiter)[1:]]
    return Line(line.number, (delimiter or " ").join(cells))


def _has_numbered_columns(first: Line, values: Array) -> bool:
    """Whether fractions follow the line 0,1,2 that pandas writes above columns without names."""
    tokens = first.tokens
    is_count = len(tokens) > 1 and tokens == list(map(str, range(len(tokens))))
    return is_count and first.delimiter is not None and values.dtype.kind == "f"


def _numbers_on(line: Line, path: Path, skipped: Callable[[str], None] | None) -> list[str]:
    tokens, text = line.tokens, line.text
    is_list = skipped or ":" in text
    if TIGHT_COMMA.search(text) and (";" in text if is_list else OTHER_SEPARATOR.search(text)):
        raise Error(
            f"{path}: line {line.number} seems to have commas within its numbers; write decimals with a point, "
            "and no separator for thousands"
        )
    words = _words_among(tokens)
    if skipped and words:
        skipped(f"{path}: skipped {counted(len(words), 'word')} on line {line.number}, such as {words[0][:40]!r}")
        return list(filter(is_number, tokens))
    if words:
        raise Error(f"{path}: {words[0][:40]!r} on line {line.number} is not a number")
    if not skipped and EMPTY_CELL.search(text.lstrip("\t")):
        raise Error(f"{path}: line {line.number} has an empty cell; fill it in, or remove its column")
    return tokens
