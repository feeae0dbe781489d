"""Finds the class that a folder, a table or a COCO file means by a name."""

import re
from collections import defaultdict
from collections.abc import Sequence

SYNSET = re.compile(r"n\d{8}")
"""What ImageNet calls its classes."""


def plain(name: str) -> str:
    """Without the differences between a label and a folder's name."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


class ClassNames:
    """A label is found whole, or else by a part such as `tench` in `n01440764 tench, Tinca tinca`."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._whole: defaultdict[str, list[int]] = defaultdict(list)
        self._parts: defaultdict[str, list[int]] = defaultdict(list)
        for index, label in enumerate(labels):
            self._whole[plain(label)].append(index)
            for part in dict.fromkeys([*SYNSET.findall(label), *SYNSET.sub("", label).split(",")]):
                self._parts[plain(part)].append(index)

    def find(self, name: str) -> list[int]:
        key = plain(name)
        return (self._whole.get(key) or self._parts.get(key, [])) if key else []
