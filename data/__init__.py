"""From pictures, sounds and files to a model's inputs, and from its outputs to classes, boxes and masks.

The names in `__all__` are public. The package uses the public interface of `armnn` alone, and never prints.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .annotation import annotate
from .explainer import Explainer
from .preparer import Inputs, Preparer
from .recordings import picture, sound
from .results.boxes import Box
from .results.keypoints import Keypoint
from .results.result import Result
from .results.view import Score
from .settings import Settings

if TYPE_CHECKING:
    from .scoring.agreement import Agreement
    from .scoring.scorer import Truth

_SLOW_TO_IMPORT = {"Agreement": ".scoring.agreement", "Truth": ".scoring.scorer"}

__all__ = [
    "Agreement",
    "Box",
    "Explainer",
    "Inputs",
    "Keypoint",
    "Preparer",
    "Result",
    "Score",
    "Settings",
    "Truth",
    "annotate",
    "picture",
    "sound",
]


def __getattr__(name: str) -> object:
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_SLOW_TO_IMPORT[name], __name__), name)
