"""A model, loaded for the shapes of its inputs and compiled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from ... import Error, Graph, Network, check, compile
from ...data.interface import Interface
from ...data.shapes import Declared, Shape, ShapeChooser
from .causes import UNREAD
from .command import AnswerIsNo
from .options import Loading, Placing
from .text import notice

Result = TypeVar("Result")
Chooser = Callable[[Mapping[str, Declared], Mapping[str, int]], dict[str, Shape]]
"""Gives the shapes to load a model with, from the declared ones and from the sample rates in its metadata."""


@dataclass(frozen=True)
class Recipe:
    """All that the command line says of how to make the model runnable."""

    path: Path
    loading: Loading
    placing: Placing
    threads: int
    amend: Callable[[Graph], Graph] = lambda graph: graph
    """Changes the metadata of what is loaded."""

    def load(self, choose_shapes: ShapeChooser) -> Graph:
        return self.amend(self.loading.load(self.path, choose_shapes))

    @property
    def keywords(self) -> dict[str, Any]:
        """For `compile` and `compare`."""
        return {**vars(self.placing), "threads": self.threads or None}


class Model:
    """`declared` holds the inputs' shapes as the file has them, and `shapes` those that were chosen."""

    def __init__(self, recipe: Recipe, choose_shapes: Chooser) -> None:
        self.recipe, self.load_time = recipe, 0.0
        try:
            self.network, total_time = timed(self._compile, choose_shapes)
        except Error as error:
            if self.load_time and self._lacks_only_backends():
                raise AnswerIsNo(str(error)) from error
            raise
        self.compile_time = total_time - self.load_time
        for backend in self.network.report.backends:
            if backend.why_unavailable:
                notice(f"{backend.name} is left out: {backend.why_unavailable}")

    @cached_property
    def graph(self) -> Graph:
        """Read again, for the few options that need more than the network."""
        return _read(self.recipe, self.shapes)

    def _compile(self, choose_shapes: Chooser) -> Network:
        # `compile` frees the file's weights before it packs its own if nothing else holds the graph, as ** would.
        placing = self.recipe.placing
        return compile(
            self._load(choose_shapes),
            placing.backends,
            self.recipe.threads or None,
            cpu=placing.cpu,
            device=placing.device,
            fp16_turbo_mode=placing.fp16_turbo_mode,
            bf16_turbo_mode=placing.bf16_turbo_mode,
            fast_math=placing.fast_math,
        )

    def _load(self, choose_shapes: Chooser) -> Graph:
        def remember(declared: Mapping[str, Declared]) -> dict[str, Shape]:
            self.declared, self.shapes = declared, choose_shapes(declared, {})
            return self.shapes

        graph, self.load_time = timed(self.recipe.load, remember)
        # The length of a sound depends on the model's rate, which only the loaded model tells.
        if (rates := graph.metadata.sample_rates) and (shapes := choose_shapes(self.declared, rates)) != self.shapes:
            self.shapes = shapes
            graph = _read(self.recipe, shapes)
        self.interface = replace(Interface.of(graph), graph=partial(_read, self.recipe, self.shapes))
        self.files = graph.files
        return graph

    def _lacks_only_backends(self) -> bool:
        """An operator that cannot be read is a refusal of the model; other layers only lack a backend in this list."""
        layers = check(self.graph, **vars(self.recipe.placing)).layers
        unplaced = {layer.type for layer in layers if layer.backend is None}
        return bool(unplaced) and UNREAD not in unplaced


def _read(recipe: Recipe, shapes: dict[str, Shape]) -> Graph:
    return recipe.load(lambda declared: shapes)


def timed(function: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    """The result, and the milliseconds that it took."""
    start = perf_counter()
    return function(*arguments), (perf_counter() - start) * 1000
