"""Scores a detector by a file of annotations in COCO's format."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import Error
from ..explainer import Explainer
from ..files import as_text, read_bytes
from ..results.boxes import Detections, Detector
from ..results.heads import outputs_in_words
from ..results.result import Result
from ..words import counted, quoted
from .names import ClassNames
from .precision import LEAST_SCORE, Precision, TrueObject
from .truth import MAX_BYTES, FileNames

WEAKEST_SHOWN = 5


@dataclass(frozen=True)
class Annotations:
    categories: Mapping[int, str]
    """Their names, in the order of their numbers."""
    objects: Mapping[Path, Sequence[TrueObject]]
    """By category, and in shares of the picture."""

    @classmethod
    def read(cls, path: Path, folder: Path, files: Sequence[Path]) -> "Annotations":
        text = as_text(path, read_bytes(path, MAX_BYTES))
        try:
            annotations = cls._of(json.loads(text), FileNames(folder, files))
        except KeyError as error:
            raise Error(f"{path}: this is not a whole COCO file, since it lacks {error}") from error
        except (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            raise Error(f"{path}: cannot be read as COCO's annotations: {error}") from error
        if not any(annotations.objects.values()):
            raise Error(f"{path}: it has no box in any of the files in {folder}, such as {files[0].name!r}")
        return annotations

    @classmethod
    def _of(cls, document: Any, finder: FileNames) -> "Annotations":
        categories = dict(sorted((int(entry["id"]), str(entry["name"])) for entry in document["categories"]))
        by_image = defaultdict(list)
        for entry in document["annotations"]:
            if int(entry["category_id"]) not in categories:
                raise ValueError(f"the category {entry['category_id']} is used but not listed")
            by_image[entry["image_id"]].append(entry)
        images = {file: image for image in document["images"] if (file := finder.find(image["file_name"]))}
        return cls(
            categories, {file: [_target(e, image) for e in by_image[image["id"]]] for file, image in images.items()}
        )


def _target(entry: Any, image: Any) -> TrueObject:
    left, top, across, down = map(float, entry["bbox"])
    width, height = float(image["width"]), float(image["height"])
    corners = left / width, top / height, (left + across) / width, (top + down) / height
    return TrueObject(int(entry["category_id"]), corners, bool(entry.get("iscrowd")))


class CocoScore:
    def __init__(self, explainer: Explainer, annotations: Annotations) -> None:
        found = [(name, head) for name, head in explainer.heads.items() if isinstance(head, Detector)]
        if not found:
            raise Error(f"a COCO file scores boxes, not {outputs_in_words(explainer.interface)}; see --decode")
        output, head = found[0]
        self._annotations = annotations
        self._classes, self._pairing = _paired(annotations, explainer.labels.get(output, ()), head)
        self._least = LEAST_SCORE if explainer.settings.min_score is None else explainer.settings.min_score
        self._precision = Precision()
        self._pictures = 0

    def add(self, file: Path, result: Result) -> None:
        detections = result.first(Detections)
        if detections is None:
            raise Error("the model's outputs for it are not known to be boxes; name their layout with --decode")
        targets = [TrueObject(self._classes[t.index], t.corners, t.is_crowd) for t in self._annotations.objects[file]]
        self._precision.add(detections.down_to(self._least), targets)
        self._pictures += 1

    def as_json(self) -> dict[str, Any]:
        names = {index: self._annotations.categories[category] for category, index in self._classes.items()}
        classes = [
            {"class": index, "label": names[index], "objects": self._precision.targets[index], "ap": float(ap.mean())}
            for index, ap in self._precision.by_class().items()
        ]
        return {"samples": self._pictures, **self._precision.means(), "classes": classes}

    def facts(self) -> list[tuple[str, str]]:
        score = self.as_json()
        if score["map"] is None:
            return []
        objects = f"{counted(self._precision.targets.total(), 'object')} in {counted(self._pictures, 'picture')}"
        weakest = sorted(score["classes"], key=lambda entry: entry["ap"])[:WEAKEST_SHOWN]
        return [
            ("mAP", f"{score['map']:.1%} over overlaps from 0.5 to 0.95 ({objects})"),
            ("mAP50", f"{score['map50']:.1%}"),
            ("mAP75", f"{score['map75']:.1%}"),
            ("Classes", f"{len(score['classes']):,} with objects, matched {self._pairing}"),
            ("Weakest", ", ".join(f"{entry['label']} {entry['ap']:.1%}" for entry in weakest)),
        ]


def _paired(annotations: Annotations, labels: Sequence[str], head: Detector) -> tuple[dict[int, int], str]:
    """The model's class for each category, and in words how they were paired."""
    categories, finder = annotations.categories, ClassNames(labels)
    used = {target.index for targets in annotations.objects.values() for target in targets}
    named = {number: found[0] for number, name in categories.items() if len(found := finder.find(name)) == 1}
    if used <= named.keys():
        return {number: named[number] for number in used}, "by label"
    count, first = head.classes or len(labels), int(head.has_background)
    ways = (
        (len(categories) + first, "in order", {number: first + place for place, number in enumerate(categories)}),
        (max(categories), "by number, less 1", {number: number - 1 for number in categories}),
        (max(categories) + 1, "by number", {number: number for number in categories}),
    )
    for classes, words, pairs in ways:
        # Label files differ in a few spellings, such as `sofa` and `couch`. The others must bear the order out.
        agrees = not labels or (2 * len(named) > len(categories) and named.items() <= pairs.items())
        if classes == count and min(pairs.values()) >= 0 and agrees:
            return pairs, words
    if not labels:
        raise Error(f"the truth has {len(categories):,} categories; add --labels to say which of the model's they are")
    raise Error(f"the labels lack {quoted(categories[number] for number in sorted(used - named.keys()))}")
