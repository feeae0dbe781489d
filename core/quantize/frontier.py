"""Runs the float model and its quantized copy on all samples, a few layers at a time, while the copy is being built."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..graph import Graph, Node, Tensor
from ..tensor import INT16, Array
from .matrices import groups_of, rows_of
from .running import Sample, runner

MOST_BYTES = 256 * 2**20
"""Where the tensors of all samples would take more than this, weights are fitted to fewer samples."""
FEWEST_SAMPLES = 4
MOST_ROWS = 2**14
MOST_ROW_ELEMENTS = 2**25


class Frontier:
    """Holds, for each sample, the values of the tensors that later layers will read.

    `copies` map tensors of the float model to their stand-ins, which take `copy_share` of the memory.
    """

    def __init__(
        self, graph: Graph, samples: Sequence[Sample], copies: Sequence[Mapping[Tensor, Tensor]], copy_share: float
    ) -> None:
        self._last_reader = {tensor: node for node in graph.nodes for tensor in node.inputs}
        self._live = dict.fromkeys(graph.arguments)
        self._copies = copies
        self._tensors = graph.arguments
        room = int(MOST_BYTES / (1 + copy_share) / self._most_live_bytes(graph))
        self._values = list(samples[: max(FEWEST_SAMPLES, room)])

    def move_past(self, node: Node) -> None:
        self._live.update(dict.fromkeys(tensor for tensor in node.outputs if tensor in self._last_reader))
        for tensor in node.inputs:
            if self._last_reader[tensor] is node:
                self._live.pop(tensor, None)

    def examples(self, node: Node, x: Tensor) -> tuple[Array, Array]:
        """For the node last passed: rows of `x`, less any zero point, and what the float model gives there."""
        outputs, groups = node.output.shape[-1], groups_of(node)
        places = node.output.info.size // outputs
        row_size = max(outputs, groups * node.inputs[1].info.size // outputs)
        count = min(places, max(1, min(MOST_ROWS, MOST_ROW_ELEMENTS // row_size) // len(self._values)))
        rows = np.empty(
            (groups, len(self._values), count, node.inputs[1].info.size // outputs),
            INT16 if x.info.quantization else x.info.dtype,
        )
        targets = np.empty((len(self._values), count, outputs), node.output.info.dtype)
        random = np.random.default_rng(0)
        for index, (data, result) in enumerate(self._advance(x, node.output)):
            chosen = np.sort(random.choice(places, count, replace=False))
            rows[:, index] = rows_of(node, data, chosen, x.info.zero_point)
            targets[index] = result.reshape(places, outputs)[chosen]
        rows -= x.info.zero_point
        return rows.reshape(groups, -1, rows.shape[-1]), targets.reshape(-1, groups, outputs // groups).swapaxes(0, 1)

    def _advance(self, x: Tensor, output: Tensor) -> Iterator[tuple[Array, Array]]:
        """Yields the values of both tensors for each sample, and moves what is held up to the node last passed."""
        stand_ins = (copies[tensor] for tensor in self._live for copies in self._copies if tensor in copies)
        kept = list(dict.fromkeys([x, *self._live, *stand_ins]))  # The node's copy is yet to read x.
        new = [tensor for tensor in dict.fromkeys([output, *kept]) if tensor not in self._tensors]
        run = runner(self._tensors, new, len(self._values))
        for index, old in enumerate(self._values):
            values = dict(zip([*self._tensors, *new], [*old, *run(old)], strict=True))
            self._values[index] = [values[tensor] for tensor in kept]
            yield values[x], values[output]
        self._tensors = kept

    def _most_live_bytes(self, graph: Graph) -> int:
        live = most = sum(tensor.info.nbytes for tensor in graph.arguments)
        for node in graph.nodes:
            ended = {x for x in node.inputs if x.value is None and self._last_reader[x] is node}
            live += sum(x.info.nbytes for x in node.outputs) - sum(x.info.nbytes for x in ended)
            most = max(most, live)
        return max(1, most)
