"""Files that name a model's classes: one a line, with or without numbers, or as a list or dictionary."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ... import Error
from ..files import as_text, read_bytes

MAX_BYTES = 2**26
"""Bytes in a label file."""
NUMBER_FIRST = re.compile(r"(?P<number>\d{1,9})(?:\.0)?(?:\s*(?P<mark>[:,;=|\t])|[.)]?\s)\s*(?P<name>.+)")
NUMBER_LAST = re.compile(r"(?P<name>.*[^\s:,;=|])(?:\s*(?P<mark>[:,;=|\t])\s*| +)(?P<number>\d{1,9})(?:\.0)?")
BACKGROUND = re.compile(r"_*background_*|dummy|\?+", re.IGNORECASE)
HEADING = re.compile(r"((class|label|name|id|index|category|number)(e?s)?[\s_:,;]*)+", re.IGNORECASE)
NAME_COLUMN = re.compile(r"(\w+[ _])?name|label|class|category", re.IGNORECASE)
NUMBER_COLUMN = re.compile(r"(\w+[ _])?(id|index|number)", re.IGNORECASE)
LONGEST_LINE = 1000


@dataclass(frozen=True)
class Labels:
    names: Sequence[str]
    """In the order of their lines or numbers."""
    readings: Sequence[Sequence[str]] = ()
    """What else the file may mean, which the number of classes decides."""

    @classmethod
    def read(cls, path: Path) -> "Labels":
        text = as_text(path, read_bytes(path, MAX_BYTES))
        if labels := _from_literal(text.strip(), path):
            return labels
        lines = _csv_lines(text, path) if path.suffix.lower() == ".csv" else text.splitlines()
        return _from_lines([line.strip().rstrip(";") for line in lines], path)

    @classmethod
    def of_model(cls, names: Sequence[str]) -> "Labels":
        """A model's own are in the order of its classes, but some tools write each number before its name."""
        matches = [match for name in names if (match := NUMBER_FIRST.fullmatch(name[:LONGEST_LINE]))]
        numbers = [int(match["number"]) for match in matches]
        count_up = len(numbers) == len(names) and numbers[:1] == [0] and numbers == sorted(set(numbers))
        numbered = _numbered(list(names), Path()) if count_up else None
        return _from_numbers(numbered) if numbered else cls(names)

    def for_classes(self, count: int, has_background: bool = False) -> Sequence[str] | None:
        """A name for each class, or None if the labels are for another number of them."""
        readings = [self.names, *self.readings]
        if self.names and BACKGROUND.fullmatch(self.names[0]):
            readings.append(self.names[1:])
        # TensorFlow's ImageNet models put a background class before the 1000.
        elif has_background or count == 1001:
            readings.append(["background", *self.names])
        return next((names for names in readings if len(names) == count), None)


def _csv_lines(text: str, path: Path) -> list[str]:
    """Of more than two columns, the heading chooses those of the numbers and the names."""
    try:
        rows = [[" ".join(cell.split()) for cell in row] for row in csv.reader(text.splitlines(keepends=True))]
    except csv.Error as error:
        raise Error(f"{path}: cannot be read as CSV: {error}") from error
    heading = next((row for row in rows if any(row)), [])
    numbers, names = (
        [i for i, cell in enumerate(heading) if form.fullmatch(cell)] for form in (NUMBER_COLUMN, NAME_COLUMN)
    )
    if len(heading) > 2 and names:
        chosen = [*numbers[:1], names[-1]]
        rows = [[row[i] for i in chosen if i < len(row)] for row in rows[rows.index(heading) + 1 :]]
    return [",".join(filter(None, row)) for row in rows]


def _from_lines(lines: list[str], path: Path) -> Labels:
    names = [line for line in lines if line and not line.startswith("# ")]
    # Above numbered lines, any that are not numbered are titles and headings.
    for start in range(min(3, len(names))):
        if numbered := _numbered(names[start:], path):
            if start and BACKGROUND.fullmatch(names[start - 1]):
                numbered.setdefault(0, names[start - 1])
            return _from_numbers(numbered)
        if NUMBER_FIRST.fullmatch(names[start][:LONGEST_LINE]):
            break
    # An empty line among the names may stand for a class without one.
    spaced = "\n".join(lines).strip().split("\n")
    if names and HEADING.fullmatch(names[0][:100]):
        return Labels(names[1:], [names])
    return Labels(names, [spaced])


def _numbered(lines: list[str], path: Path) -> dict[int, str] | None:
    """The names by their numbers, if every line has one before its name or every line has one after it."""
    if max(map(len, lines)) > LONGEST_LINE:
        return None
    for form in (NUMBER_FIRST, NUMBER_LAST):
        matches = [match for match in map(form.fullmatch, lines) if match]
        if len(matches) < len(lines):
            continue
        numbered = {int(match["number"]): match["name"].strip("\"' ") for match in matches}
        is_marked = all(match["mark"] for match in matches)
        # In `0 stars` and `1 star`, or `class 1` and `class 2`, the numbers are all that tells the names apart.
        stems = {name.lower().removesuffix("s") for name in numbered.values()}
        if not is_marked and len(stems) <= max(1, len(lines) / 2):
            continue
        if min(numbered) > 1 or max(numbered) > 2 * len(lines):
            continue
        if len(numbered) == len(lines):
            return numbered
        if is_marked:
            ((twice, _),) = Counter(int(match["number"]) for match in matches).most_common(1)
            raise Error(f"{path}: the number {twice} is given to more than one name")
    return None


def _from_numbers(numbered: Mapping[int, str]) -> Labels:
    """Numbers may start at 1, with or without a class 0 in the model. COCO's have gaps, which its models may lack."""
    first, last = min(numbered), max(numbered)
    names = [numbered.get(number, "") for number in range(first, last + 1)]
    closed_up = [numbered[number] for number in sorted(numbered)]
    return Labels(names, [closed_up, *[["", *names]] * first])


def _from_literal(text: str, path: Path) -> Labels | None:
    """JSON or Python: a list, numbers to names, names to numbers, or a configuration that has `id2label`."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return _from_value(parse(text), path)
    return None


def _from_value(value: object, path: Path) -> Labels:
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return Labels(value)
    if isinstance(value, dict) and isinstance(table := value.get("id2label", value), dict) and table:
        pairs = [pair[::-1] if isinstance(pair[1], int) else pair for pair in table.items()]
        # Keras has a synset before each name.
        numbered = {
            int(n): str(name[-1] if isinstance(name, list) and name else name)
            for n, name in pairs
            if str(n).isdecimal()
        }
        if len(numbered) == len(pairs) and min(numbered) <= 1 and max(numbered) <= 2 * len(pairs):
            return _from_numbers(numbered)
    raise Error(f"{path}: this is neither a list of names, nor a dictionary of names and their numbers")
