"""Finds out which of a model's outputs are of a known kind."""

from contextlib import suppress

from ... import Error
from ..interface import Interface
from ..settings import LAYOUTS, Settings
from ..words import some_of
from .boxes import PostProcessed
from .classes import classifiers
from .keypoints import pose_estimators
from .masks import segmenters
from .plain_boxes import plain_boxes
from .view import Head
from .yolo import yolos


def heads_of(interface: Interface, settings: Settings) -> dict[str, Head]:
    """By the name of the output that their labels belong to."""
    layout = named_layout(interface, settings)
    if layout is None:
        return _recognised(interface)
    heads = _named(interface, layout)
    if not heads and settings.decode not in (None, "none"):
        raise Error(f"the outputs are {outputs_in_words(interface)}, which do not have the layout {layout}")
    return heads


def named_layout(interface: Interface, settings: Settings) -> str | None:
    """The user's, or else the model's own if this release knows it."""
    own = (interface.metadata.layouts.get(name) for name in interface.outputs)
    return settings.decode or next((layout for layout in own if layout in LAYOUTS), None)


def usual_resize(interface: Interface, settings: Settings) -> str:
    with suppress(Error):
        resizes = {head.usual_resize for head in heads_of(interface.example, settings).values()}
        return resizes.pop() if len(resizes) == 1 else "stretch"
    return "stretch"


def outputs_in_words(interface: Interface) -> str:
    return some_of(map(str, interface.outputs.values()))


def _recognised(interface: Interface) -> dict[str, Head]:
    if interface.detections:
        return {outputs[1]: PostProcessed(outputs, classes) for outputs, classes in interface.detections.items()}
    return (
        yolos(interface, None)
        or plain_boxes(interface, None)
        or pose_estimators(interface, is_named=False)
        or classifiers(interface) | segmenters(interface, is_named=False)
    )


def _named(interface: Interface, layout: str) -> dict[str, Head]:
    match layout:
        case "classes":
            return classifiers(interface)
        case "mask":
            return segmenters(interface, is_named=True)
        case "keypoints":
            return pose_estimators(interface, is_named=True)
        case "xyxy" | "yxyx":
            return plain_boxes(interface, layout)
        case "none":
            return {}
    return yolos(interface, layout)
