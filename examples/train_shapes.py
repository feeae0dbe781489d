"""Trains the demo's model: a small convolutional network that tells shapes apart in pictures drawn here.

The training is plain NumPy and seeded. Pillow draws the pictures, and onnx writes the file.

    python examples/train_shapes.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw

SIZE = 32
CHANNELS = (1, 12, 16, 24, 32)
STRIDES = (2, 2, 1, 2)
TRAINING_PICTURES, HELD_OUT_PICTURES, EPOCHS, BATCH, LEARNING_RATE = 12_800, 2_000, 4, 32, 6e-3

# Each outline is a list of corners as (turns, distance) from the centre.
ARM = np.arctan(0.25) / (2 * np.pi)
OUTLINES = {
    "circle": [(corner / 40, 0.85) for corner in range(40)],
    "cross": [(arm / 4 + turn, far) for arm in range(4) for turn, far in ((-ARM, 1), (ARM, 1), (1 / 8, 0.34))],
    "square": [(corner / 4, 1) for corner in range(4)],
    "star": [(corner / 10, 0.42 if corner % 2 else 1) for corner in range(10)],
    "triangle": [(corner / 3, 1) for corner in range(3)],
}


def draw(name, rng, size=96):
    """The shape at a random place, size and angle, in a random colour on another that is lighter or darker."""
    turns, distances = np.transpose(OUTLINES[name])
    radius = rng.uniform(0.27, 0.47)
    angles = 2 * np.pi * (turns + rng.random())
    centre = rng.uniform(radius, 1 - radius, 2)
    corners = centre + radius * distances[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    paper, ink = rng.permutation([rng.integers(0, 110, 3), rng.integers(146, 256, 3)]).tolist()
    picture = Image.new("RGB", (size, size), tuple(paper))
    ImageDraw.Draw(picture).polygon((corners * size).ravel().tolist(), fill=tuple(ink))
    return picture


def draw_many(count, rng):
    """Noisy pictures as [count, SIZE, SIZE, 1] from 0 to 1, and their classes."""
    classes, names = rng.integers(len(OUTLINES), size=count), list(OUTLINES)
    pictures = [draw(names[c], rng).convert("L").resize((SIZE, SIZE), Image.Resampling.BILINEAR) for c in classes]
    pixels = np.stack(pictures)[..., None] / 255
    noise = rng.normal(size=pixels.shape) * rng.uniform(0, 0.05, (count, 1, 1, 1))
    return (pixels + noise).astype(np.float32), classes


def initial_parameters(rng):
    """A [weights, bias] for each 3x3 convolution, with weights as [3 * 3 * inputs, outputs], and for the classifier."""
    shapes = [(9 * CHANNELS[i], CHANNELS[i + 1]) for i in range(len(STRIDES))] + [(CHANNELS[-1], len(OUTLINES))]
    return [
        [rng.normal(0, np.sqrt(2 / inputs), (inputs, outputs)).astype(np.float32), np.zeros(outputs, np.float32)]
        for inputs, outputs in shapes
    ]


def patches_of(x, stride):
    """Every padded 3x3 window as a row, which makes a convolution a matrix product."""
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::stride, ::stride]
    return windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, 9 * x.shape[3])


def spread(gradient, shape, stride):
    """The reverse of `patches_of`: adds each window's gradient back where the window was taken."""
    batch, size, _, channels = shape
    windows = gradient.reshape(batch, size // stride, size // stride, 3, 3, channels)
    padded = np.zeros((batch, size + 2, size + 2, channels), np.float32)
    for row, column in np.ndindex(3, 3):
        padded[:, row : row + size : stride, column : column + size : stride] += windows[:, :, :, row, column]
    return padded[:, 1:-1, 1:-1]


def forward(parameters, pictures):
    """The probabilities, and what each convolution read and gave."""
    # Centred pixels train faster. The exported model starts with the same subtraction.
    x, trace = pictures - np.float32(0.5), []
    for (weights, bias), stride in zip(parameters, STRIDES, strict=False):
        patches, size = patches_of(x, stride), x.shape[1] // stride
        y = np.maximum(patches @ weights + bias, 0).reshape(len(x), size, size, -1)
        trace.append((x.shape, patches, y))
        x = y
    weights, bias = parameters[-1]
    logits = x.mean(axis=(1, 2)) @ weights + bias
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True), trace


def gradients(parameters, pictures, classes):
    """Of the mean cross-entropy, in the order of the parameters."""
    probabilities, trace = forward(parameters, pictures)
    error = (probabilities - np.eye(len(OUTLINES), dtype=np.float32)[classes]) / len(classes)
    features = trace[-1][2]
    found = [[features.mean(axis=(1, 2)).T @ error, error.sum(axis=0)]]
    error = (error @ parameters[-1][0].T)[:, None, None] / features.shape[1] ** 2
    for index, (shape, patches, y) in reversed(list(enumerate(trace))):
        error = (error * (y > 0)).reshape(len(patches), -1)
        found.insert(0, [patches.T @ error, error.sum(axis=0)])
        if index:
            error = spread(error @ parameters[index][0].T, shape, STRIDES[index])
    return found


def train(parameters, pictures, classes, rng):
    """Adam, with a rate that falls to zero."""
    arrays = [array for pair in parameters for array in pair]
    means, squares = [np.zeros_like(a) for a in arrays], [np.zeros_like(a) for a in arrays]
    batches = np.concatenate([rng.permutation(len(pictures)) for _ in range(EPOCHS)]).reshape(-1, BATCH)
    for step, batch in enumerate(batches, 1):
        rate = LEARNING_RATE * (1 - step / len(batches)) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        found = [array for pair in gradients(parameters, pictures[batch], classes[batch]) for array in pair]
        for array, mean, square, gradient in zip(arrays, means, squares, found, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)


def as_onnx(parameters):
    constants = {"half": np.float32(0.5)}
    nodes = [helper.make_node("Sub", ["picture", "half"], ["features0"], "centre")]
    for index, ((weights, bias), stride) in enumerate(zip(parameters, STRIDES, strict=False), 1):
        constants[f"weights{index}"] = weights.reshape(3, 3, -1, len(bias)).transpose(3, 2, 0, 1)
        constants[f"bias{index}"] = bias
        inputs = [f"features{index - 1}", f"weights{index}", f"bias{index}"]
        nodes += [
            helper.make_node("Conv", inputs, [f"sums{index}"], f"conv{index}", strides=[stride] * 2, pads=[1] * 4),
            helper.make_node("Relu", [f"sums{index}"], [f"features{index}"], f"relu{index}"),
        ]
    constants["weights"], constants["bias"] = parameters[-1]
    nodes += [
        helper.make_node("GlobalAveragePool", [f"features{len(STRIDES)}"], ["means"], "pool"),
        helper.make_node("Flatten", ["means"], ["embedding"], "flatten"),
        helper.make_node("Gemm", ["embedding", "weights", "bias"], ["logits"], "classify"),
        helper.make_node("Softmax", ["logits"], ["probabilities"], "softmax"),
    ]
    graph = helper.make_graph(
        nodes,
        "shapes",
        [helper.make_tensor_value_info("picture", onnx.TensorProto.FLOAT, ["batch", 1, SIZE, SIZE])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", len(OUTLINES)])],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return described(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7))


def described(model):
    """With ONNX's own metadata for pictures, from which armnn-run knows how to scale the pixels."""
    model.graph.input[0].type.denotation = "IMAGE"
    helper.set_model_props(model, {"Image.BitmapPixelFormat": "Gray8", "Image.NominalPixelRange": "Normalized_0_1"})
    return model


def main(folder):
    rng = np.random.default_rng(0)
    parameters = initial_parameters(rng)
    train(parameters, *draw_many(TRAINING_PICTURES, rng), rng)
    pictures, classes = draw_many(HELD_OUT_PICTURES, rng)
    accuracy = np.mean(forward(parameters, pictures)[0].argmax(axis=1) == classes)
    print(f"accuracy on {len(classes)} held-out pictures: {accuracy:.1%}")

    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(as_onnx(parameters), folder / "shapes.onnx")
    (folder / "shapes.txt").write_text("".join(f"{name}\n" for name in OUTLINES))
    draw("triangle", rng, size=256).save(folder / "triangle.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
