"""Checks the arrays that a run is given, and reads its open sizes off them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..graph import Graph
from ..provenance import OpenAxis, infos_of
from ..tensor import Array, Shape


class Arguments:
    """A model's inputs and states. A small model takes microseconds, so the usual run does little here."""

    def __init__(self, graph: Graph, open_axes: Sequence[OpenAxis] = ()) -> None:
        self._infos = infos_of(graph.inputs)
        self._states = [(state.tensor.info, state.initial) for state in graph.states]
        self._open_axes = open_axes
        self._places = [(axis.argument, axis.axis) for axis in open_axes]
        self._twins = [(axis, axis.start) for axis in open_axes if isinstance(axis.start, OpenAxis)]
        self._last_shapes = {name: info.shape for name, info in self._infos.items()}

    def checked(self, inputs: Mapping[str, ArrayLike]) -> list[Array]:
        """The arrays in the model's order, as executables take them."""
        is_mapping = type(inputs) is dict or isinstance(inputs, Mapping)
        if not is_mapping or inputs.keys() != self._infos.keys():
            given = list(inputs) if is_mapping else f"a {type(inputs).__name__}"
            raise InputError(f"the model takes a dictionary of the inputs {list(self._infos)}, but was given {given}")
        arrays: list[Array] = []
        for name, info in self._infos.items():
            try:
                array = np.asarray(inputs[name])
            except ValueError as error:
                raise InputError(f"input {name!r} must be an array of {info}: {error}") from error
            if array.shape != self._last_shapes[name] or array.dtype != info.dtype:
                self._check(name, len(arrays), array)
            flags = array.flags
            arrays.append(array if flags.c_contiguous and flags.aligned else array.copy())
        return arrays

    def sizes(self, arguments: Sequence[Array]) -> Shape:
        return tuple([arguments[position].shape[axis] for position, axis in self._places])

    def first_states(self, inputs: Sequence[Array], initial: Sequence[Array | None] | None) -> list[Array]:
        """From a variant's initial states, or else the graph's. One whose shape varies starts as zeros."""
        states = []
        for position, (info, usual) in enumerate(self._states, len(inputs)):
            starts = {axis.axis: axis.start for axis in self._open_axes if axis.argument == position}
            if starts:
                sizes = (starts.get(axis, size) for axis, size in enumerate(info.shape))
                shape = [inputs[n.argument].shape[n.axis] if isinstance(n, OpenAxis) else n for n in sizes]
                states.append(np.full(shape, info.zero_point, info.dtype))
            else:
                states.append(np.array(usual if initial is None else initial[position - len(inputs)], order="C"))
        return states

    def check_batches(self, arguments: Sequence[Array]) -> None:
        """Each axis of a state that goes with one of an input. Else the model might broadcast one to the other."""
        for axis, twin in self._twins:
            held, given = arguments[axis.argument].shape[axis.axis], arguments[twin.argument].shape[twin.axis]
            if held != given:
                raise InputError(
                    f"these inputs have {given} for {twin.name}, but earlier runs left a state with {held}; "
                    "call reset() before it changes"
                )

    def check_states(self, states: Sequence[Array], initial: Sequence[Array | None]) -> None:
        for state, wanted in zip(states, initial, strict=True):
            if wanted is not None and wanted.shape != state.shape:
                raise InputError(
                    f"these inputs need a state of {list(wanted.shape)}, but earlier runs left one of "
                    f"{list(state.shape)}; call reset() before the batch changes"
                )

    def described(self, arguments: Sequence[Array]) -> str:
        """Those that have open axes, or else all inputs."""
        names = [*(f"input {name!r}" for name in self._infos), *["a carried state"] * len(self._states)]
        positions = dict.fromkeys(position for position, _ in self._places)
        if not positions:
            return f"these values of the inputs {list(self._infos)}"
        return " with ".join(f"{names[position]} of {list(arguments[position].shape)}" for position in positions)

    def _check(self, name: str, position: int, array: Array) -> None:
        info = self._infos[name]
        sizes = enumerate(zip(array.shape, info.shape, strict=False))
        fits = all(given == size or (position, axis) in self._places for axis, (given, size) in sizes)
        if not fits or array.ndim != info.rank or array.dtype != info.dtype:
            wanted = info.shown({axis.axis: axis.name for axis in self._open_axes if axis.argument == position})
            raise InputError(f"input {name!r} must be {wanted}, not {array.dtype}{list(array.shape)}")
        self._last_shapes[name] = array.shape
