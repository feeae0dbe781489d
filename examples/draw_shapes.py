"""Fills a folder with new pictures for the demo's model, in an inner folder for each shape.

python examples/draw_shapes.py FOLDER COUNT
"""

import sys
from pathlib import Path

import numpy as np
from train_shapes import OUTLINES, draw


def main(folder, count):
    rng = np.random.default_rng(list(folder.name.encode()))  # Each folder gets pictures of its own.
    for number in range(count):
        name = list(OUTLINES)[number % len(OUTLINES)]
        (folder / name).mkdir(parents=True, exist_ok=True)
        draw(name, rng).save(folder / name / f"{number}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
