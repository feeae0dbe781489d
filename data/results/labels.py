"""Files that name a model's classes, one a line."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import Error
from ..files import as_text, read_bytes

MAX_BYTES = 2**26
"""Bytes in a label file."""
NUMBERED = re.compile(r"(\d{1,9})\s*[\s:,;]\s*(.+)")
# What stands above the first real class: TensorFlow's extra class in its spellings, or a column's heading.
NOT_A_CLASS = re.compile(r"_*background_*|dummy|\?+|((class|label|name|id|index)(e?s)?[\s_:,;]*)+", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    lines: Sequence[str]

    @classmethod
    def read(cls, path: Path) -> "Labels":
        lines = as_text(path, read_bytes(path, MAX_BYTES)).splitlines()
        if path.suffix.lower() == ".csv":
            try:
                lines = [",".join(filter(None, cells)) for cells in csv.reader(lines)]
            except csv.Error as error:
                raise Error(f"{path}: cannot be read as CSV: {error}") from error
        return cls([line.strip() for line in lines])

    @property
    def names(self) -> list[str]:
        return _without_numbers([line for line in self.lines if line and not line.startswith("# ")])

    def for_classes(self, count: int) -> list[str] | None:
        """A name for each class, or None if the file is for another number of them."""
        names = self.names
        if names and NOT_A_CLASS.fullmatch(names[0]) and len(names) == count + 1:
            return _without_numbers(names[1:])
        if len(names) == count:
            return names
        # TensorFlow's ImageNet models put a background class before the 1000.
        if (len(names), count) == (1000, 1001) and not NOT_A_CLASS.fullmatch(names[0]):
            return ["background", *names]
        # An empty line among the names may stand for a class without one.
        spaced = "\n".join(self.lines).strip().split("\n")
        return spaced if len(spaced) == count else None


def _without_numbers(lines: list[str]) -> list[str]:
    """Lines such as `7 cock`, in any order, become names in the order of their numbers. COCO's have gaps."""
    numbered = {int(match[1]): match[2] for match in map(NUMBERED.fullmatch, lines) if match}
    if len(numbered) != len(lines) or 0 not in numbered or max(numbered) >= 2 * len(lines):
        return lines
    return [numbered.get(index, "") for index in range(max(numbered) + 1)]
