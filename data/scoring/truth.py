"""The right class of each file, from the folder that it lies in or from a table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ... import Error
from ..files import as_text, read_bytes
from ..words import counted, quoted
from .names import SYNSET, ClassNames

MAX_BYTES = 2**30
"""Bytes in a file of the truth."""
CLASS_HEADING = re.compile(r"(true[ _]?)?(label|class|category|target|truth|y)([ _]?(name|id))?", re.IGNORECASE)


class FileNames:
    """Finds a folder's files by their path in it, by a longer or shorter end of that, or without their suffix."""

    def __init__(self, folder: Path, files: Iterable[Path]) -> None:
        self._files: dict[str, list[Path]] = {}
        for file in files:
            for name in {file.relative_to(folder).as_posix(), file.name, file.stem}:
                self._files.setdefault(name, []).append(file)
        self._folder = folder

    def find(self, name: str) -> Path | None:
        parts = name.strip().replace("\\", "/").split("/")
        for start in range(len(parts)):
            end = "/".join(parts[start:])
            found = self._files.get(end, [])
            exact = [file for file in found if file == self._folder / end]
            # A name that loses its folders must not then be taken for a file in other ones.
            if exact or (len(found) == 1 and not start):
                return (exact or found)[0]
        return None


def from_folders(folder: Path, files: Sequence[Path]) -> dict[Path, str]:
    names = {file: parts[0] for file in files if len(parts := file.relative_to(folder).parts) > 1}
    if not names:
        raise Error(f"{folder}: --truth folders needs a folder in it for each class, but its files lie in it directly")
    return names


def from_table(path: Path, folder: Path, files: Sequence[Path]) -> dict[Path, str]:
    """One column names the files, and another their classes. Rows for other files are passed over."""
    rows, finder = _rows_of(path), FileNames(folder, files)
    hits = Counter(column for row in rows for column, cell in enumerate(row) if finder.find(cell))
    if not hits:
        raise Error(f"{path}: it names none of the files in {folder}, such as {files[0].name!r}")
    # A class's number may be a file's name without its suffix too, but many rows then share it.
    file_column = max(hits, key=lambda column: len({finder.find(row[column]) for row in rows if column < len(row)}))
    found = [(finder.find(row[file_column]) if file_column < len(row) else None, row) for row in rows]
    first = next(index for index, (file, _) in enumerate(found) if file)
    class_column = _class_column(path, rows[:first], rows[first], file_column)
    names: dict[Path, str] = {}
    for file, row in found:
        name = row[class_column] if class_column < len(row) else ""
        if file and not name:
            raise Error(f"{path}: the row for {row[file_column]!r} has no class")
        if file and names.setdefault(file, name) != name:
            raise Error(f"{path}: {row[file_column]!r} is both {names[file]!r} and {name!r}; give each file one class")
    return names


def _rows_of(path: Path) -> list[list[str]]:
    lines = [line for line in as_text(path, read_bytes(path, MAX_BYTES)).splitlines() if not line.startswith("#")]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;,|"}
    delimiter = next((mark for mark, count in counts.items() if 2 * count >= sum(map(bool, lines)) > 0), None)
    try:
        split = csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if delimiter else map(_at_a_space, lines)
        return [cells for row in split if any(cells := [cell.strip() for cell in row])]
    except csv.Error as error:
        raise Error(f"{path}: cannot be read as CSV: {error}") from error


def _at_a_space(line: str) -> list[str]:
    """As in ImageNet's lists. The file's name ends with its suffix, and either name may hold spaces."""
    match = re.match(r"(.+?\.\w+)\s+(.+)", line)
    return list(match.groups()) if match else line.split(maxsplit=1)


def _class_column(path: Path, above: Sequence[Sequence[str]], row: Sequence[str], file_column: int) -> int:
    others = [column for column, cell in enumerate(row) if cell and column != file_column]
    for heading in above:
        if named := [column for column in others if column < len(heading) and CLASS_HEADING.fullmatch(heading[column])]:
            return named[0]
    if len(others) != 1:
        what = f"a row has {counted(len(others), 'cell')} beside the file's name"
        raise Error(f"{path}: {what}; give one for the class, or head its column with the word label")
    return others[0]


def class_numbers(names: Iterable[str], labels: Sequence[str], count: int) -> tuple[Mapping[str, int], str]:
    """The model's class for each name of the truth, and in words how they were paired."""
    names, finder = sorted(set(names)), ClassNames(labels)
    found = {name: finder.find(name) for name in names}
    if all(found.values()):
        if twice := [name for name, classes in found.items() if len(classes) > 1]:
            raise Error(f"the labels have {twice[0]!r} more than once; tell them apart, or give the classes' numbers")
        return {name: classes[0] for name, classes in found.items()}, "by label"
    if all(re.fullmatch(r"\d{1,9}(\.0)?", name) for name in names):
        numbers = {name: int(float(name)) for name in names}
        if max(numbers.values()) >= count:
            raise Error(f"the truth has the class {max(numbers.values())}, but the model's are 0 to {count - 1}")
        return numbers, "by number"
    # PyTorch's and Keras' loaders number the classes so, and TensorFlow's ImageNet models have one before them.
    background = int((len(names), count) == (1000, 1001))
    if len(names) + background == count and (not labels or all(map(SYNSET.fullmatch, names))):
        return {name: background + index for index, name in enumerate(names)}, "in alphabetical order"
    if not labels:
        raise Error(f"the truth names {len(names):,} of the model's {count:,} classes; add --labels to say which")
    unknown = quoted(name for name, classes in found.items() if not classes)
    raise Error(f"the labels lack {unknown}; give the truth as the labels' names ({quoted(labels, 3)}) or as numbers")
