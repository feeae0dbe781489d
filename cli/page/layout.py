"""Places a graph's layers in rows and columns, in time proportional to its size."""

from collections import defaultdict
from collections.abc import Sequence

COLUMNS = 8


def lay_out(inputs: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """A row and a column for each layer, from the layers that each reads, which come before it."""
    levels: defaultdict[int, list[int]] = defaultdict(list)
    for layer, depth in enumerate(_depths(inputs)):
        levels[depth].append(layer)
    places: dict[int, tuple[int, int]] = {}
    row = 0
    for _, layers in sorted(levels.items()):
        # A layer goes below the leftmost one that it reads, so that a chain stays straight.
        wishes = {layer: min((places[source][1] for source in inputs[layer]), default=0) for layer in layers}
        column = -1
        for layer in sorted(layers, key=wishes.__getitem__):
            column = max(column + 1, wishes[layer])
            if column == COLUMNS:
                row, column = row + 1, wishes[layer]
            places[layer] = (row, column)
        row += 1
    return [places[layer] for layer in range(len(inputs))]


def _depths(inputs: Sequence[Sequence[int]]) -> list[int]:
    depths: list[int] = []
    for sources in inputs:
        depths.append(1 + max((depths[source] for source in sources), default=-1))
    return depths
