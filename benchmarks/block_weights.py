"""Times MatMulNBits on the layer shapes of a small language model, beside ONNX Runtime.

python benchmarks/block_weights.py [--bits 4] [--accuracy-level 4] [--threads 1] [--cpu NAME]

Each model has so many layers of one shape that its weights come from memory, as those of a whole model do.
"""

import argparse
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import armnn

SHAPES = [(576, 192), (576, 576), (576, 1536), (1536, 576), (576, 49152)]
BLOCK = 32
WEIGHTS = 150_000_000


def model(depth: int, units: int, bits: int, accuracy_level: int) -> onnx.ModelProto:
    rng = np.random.default_rng(0)
    nodes, constants = [], []
    settings = {"K": depth, "N": units, "bits": bits, "block_size": BLOCK, "accuracy_level": accuracy_level}
    for n in range(min(WEIGHTS // (depth * units), 500)):
        codes = rng.integers(0, 256, (units, depth // BLOCK, BLOCK * bits // 8), np.uint8)
        scales = rng.random(units * depth // BLOCK, np.float32)
        constants += [numpy_helper.from_array(codes, f"codes{n}"), numpy_helper.from_array(scales, f"scales{n}")]
        inputs = ["x", f"codes{n}", f"scales{n}"]
        nodes.append(helper.make_node("MatMulNBits", inputs, [f"y{n}"], domain="com.microsoft", **settings))
        if n:
            nodes.append(helper.make_node("Add", [f"sum{n - 1}" if n > 1 else "y0", f"y{n}"], [f"sum{n}"]))
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["rows", depth])
    y = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, ["rows", units])
    opsets = [helper.make_opsetid("", 14), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(
        helper.make_graph(nodes, "layers", [x], [y], constants), opset_imports=opsets, ir_version=9
    )


def race(path: Path, depth: int, units: int, arguments: argparse.Namespace) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options)
    network = armnn.compile(armnn.load(path), ["CpuAcc"], threads=arguments.threads, cpu=arguments.cpu)
    for rows in (1, 80):
        feeds = {"x": np.random.default_rng(0).normal(size=(rows, depth)).astype(np.float32)}
        runs = (lambda feeds=feeds: network.run(feeds), lambda feeds=feeds: session.run(None, feeds))
        ours, theirs = (min(timeit.repeat(run, number=1, repeat=20 if rows == 1 else 4)) for run in runs)
        read = f"{1e-9 * path.stat().st_size / ours:5.1f} GB/s" if rows == 1 else ""
        print(f"{depth:5} x {units:<6} {rows:3} rows {1e3 * ours:8.2f} ms {theirs / ours:5.2f} times its speed {read}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, default=4)
    parser.add_argument("--accuracy-level", type=int, default=4)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for depth, units in SHAPES:
            path = Path(folder, f"{depth}x{units}.onnx")
            onnx.save(model(depth, units, arguments.bits, arguments.accuracy_level), path)
            race(path, depth, units, arguments)


if __name__ == "__main__":
    main()
