"""What the deserializer and the serializer must agree on beyond the schema."""

FORMAT_VERSION = 1
"""Of this project's additions. It rises only if an older release would misread what is written."""

STATE = "State"
"""The kind of the StandIn whose output is a tensor that lasts from run to run."""

MEASURE = "Measure"
"""The kind of the StandIn that takes its input's elements as sizes, for the layers after it in the file."""
OPEN_INPUTS = "open inputs"
"""Among a layer's parameters: for each of its graphs the shapes of the inputs, if any depends on the data."""

SCALAR, UNKNOWN_RANK = 2, 0
"""Values of TensorInfo.dimensionality, whose default is 1."""

STORAGE = {
    "Float16": "float16",
    "Float32": "float32",
    "Signed32": "int32",
    "Signed64": "int64",
    "Boolean": "bool",
    "QAsymmU8": "uint8",
    "QAsymmS8": "int8",
    "QSymmS8": "int8",
    "QSymmS16": "int16",
    "QuantisedAsymm8": "uint8",
    "QuantisedSymm16": "int16",
}
"""NumPy's name for each DataType. The last two are obsolete."""

DATA_TABLES = {1: "ByteData", 2: "ShortData", 4: "IntData", 8: "LongData"}
"""Constants are stored as raw bits, by the size of an element."""

# The descriptor fields of a sliding window, outermost axis first. Two dimensions use the last two of each.
STRIDES = ("strideZ", "strideY", "strideX")
DILATIONS = ("dilationZ", "dilationY", "dilationX")
WINDOW = ("poolDepth", "poolHeight", "poolWidth")
PADS_BEFORE = ("padFront", "padTop", "padLeft")
PADS_AFTER = ("padBack", "padBottom", "padRight")

OLD_BINARY_LAYERS = {
    "Addition": "Add",
    "Subtraction": "Sub",
    "Multiplication": "Mul",
    "Division": "Div",
    "Maximum": "Maximum",
    "Minimum": "Minimum",
}
"""The layers that came before ElementwiseBinary, and their operations."""

DETECTION_FIELDS = {
    "max_detections": "maxDetections",
    "max_classes_per_detection": "maxClassesPerDetection",
    "detections_per_class": "detectionsPerClass",
    "score_threshold": "nmsScoreThreshold",
    "iou_threshold": "nmsIouThreshold",
    "classes": "numClasses",
    "regular_nms": "useRegularNms",
}
DETECTION_SCALES = ("scaleY", "scaleX", "scaleH", "scaleW")
GATE_SCALES = tuple(f"{gate}IntermediateScale" for gate in ("input", "forget", "cell", "output"))
