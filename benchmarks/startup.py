"""Times the whole of armnn-run on a photo, with and without compiled code in the cache, against a script on LiteRT.

python benchmarks/startup.py MODEL.tflite PHOTO
"""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

ROUNDS = 7
MINIMAL_SCRIPT = """
import sys, numpy
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
(x,), (y,) = interpreter.get_input_details(), interpreter.get_output_details()
photo = Image.open(sys.argv[2]).convert("RGB").resize((x["shape"][2], x["shape"][1]))
interpreter.set_tensor(x["index"], numpy.asarray(photo)[None].astype(x["dtype"]))
interpreter.invoke()
print(interpreter.get_tensor(y["index"]).argmax())
"""


def seconds(command, cache):
    # As after `pip install`, which compiles the byte code.
    environment = os.environ | {"ARMNN_CACHE": cache, "PYTHONDONTWRITEBYTECODE": ""}
    return timeit.timeit(lambda: subprocess.run(command, env=environment, check=True, capture_output=True), number=1)


def main():
    ours = [Path(sys.executable).with_name("armnn-run"), *sys.argv[1:]]
    theirs, rounds = [sys.executable, "-c", MINIMAL_SCRIPT, *sys.argv[1:]], []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append([seconds(command, cache) for command in (theirs, ours, ours)])
    peer, cold, warm = map(min, zip(*rounds, strict=True))
    for name, time in (("LiteRT", peer), ("warm cache", warm), ("cold cache", cold)):
        print(f"{name}: {time:.2f} s, {time / peer:.1f} times")


if __name__ == "__main__":
    main()
