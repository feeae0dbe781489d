from .annotation import annotate
from .explainer import Explainer
from .preparer import Inputs, Preparer
from .recordings import picture, sound
from .results.boxes import Box
from .results.keypoints import Keypoint
from .results.result import Result
from .results.view import Score
from .scoring.agreement import Agreement
from .scoring.scorer import Truth
from .settings import Settings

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
