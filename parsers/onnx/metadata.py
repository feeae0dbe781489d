"""What a model's `metadata_props` say of its inputs and outputs, in ONNX's own keys or in Ultralytics'."""

import onnx

from ...core.graph import Graph
from ...core.metadata import Metadata
from ..ultralytics import described, literal

PIXEL_RANGES = {
    "nominalrange_0_255": ((0.0,), (1.0,)),
    "normalized_0_1": ((0.0,), (255.0,)),
    "normalized_1_1": ((127.5,), (127.5,)),
    "nominalrange_16_235": ((-16 * 255 / 219,), (255 / 219,)),
}
"""The mean and std for each Image.NominalPixelRange."""
ULTRALYTICS_KEYS = ("names", "stride", "task", "head", "end2end", "args", "kpt_shape")


def metadata_of(proto: onnx.ModelProto, graph: Graph) -> Metadata:
    entries = [(entry.key, entry.value) for entry in proto.metadata_props]
    # Protobuf gives bytes for what is not UTF-8.
    properties = {key.lower(): value for key, value in entries if isinstance(key, str) and isinstance(value, str)}
    notes = {key: literal(properties[key]) for key in ULTRALYTICS_KEYS if key in properties}
    return described(notes, graph, [output.name for output in proto.graph.output]) or _of_images(proto, properties)


def _of_images(proto: onnx.ModelProto, properties: dict[str, str]) -> Metadata:
    """ONNX's keys and values are in any case, and hold for every input that is denoted an image."""
    images = [end.name for end in proto.graph.input if end.type.denotation == "IMAGE"]
    scaling = PIXEL_RANGES.get(properties.get("image.nominalpixelrange", "").lower())
    is_bgr = properties.get("image.bitmappixelformat", "").lower() == "bgr8"
    return Metadata(
        normalization=dict.fromkeys(images, scaling) if scaling else {},
        bgr=dict.fromkeys(images, True) if is_bgr else {},
    )
