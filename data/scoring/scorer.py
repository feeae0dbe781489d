"""Chooses the score that suits a truth."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..explainer import Explainer
from ..inputs.folders import files_in
from .accuracy import Accuracy
from .coco import Annotations, CocoScore
from .truth import from_folders, from_table

FOLDERS = "folders"


class Truth:
    """What is right for the files of a folder: their folders' names, a table, or a COCO file."""

    def __init__(
        self, folder: str | os.PathLike[str], source: str | os.PathLike[str] = FOLDERS, files: Sequence[Path] = ()
    ) -> None:
        folder = Path(folder)
        files = files or files_in(folder)
        self._content: Annotations | dict[Path, str]
        if source == FOLDERS:
            self._content = from_folders(folder, files)
        elif Path(source).suffix.lower() == ".json":
            self._content = Annotations.read(Path(source), folder, files)
        else:
            self._content = from_table(Path(source), folder, files)
        known = self._content.objects if isinstance(self._content, Annotations) else self._content
        self.files = [file for file in files if file in known]

    def scorer(self, explainer: Explainer) -> Accuracy | CocoScore:
        if isinstance(self._content, Annotations):
            return CocoScore(explainer, self._content)
        return Accuracy(explainer, self._content)
