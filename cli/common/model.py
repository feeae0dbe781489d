"""A model, loaded and compiled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from ... import Error, Graph, Network, check, compile
from ...data.interface import Interface
from ...data.shapes import Declared, Shape, ShapeChooser, is_open
from ...data.values import Arrays
from .causes import UNREAD
from .command import AnswerIsNo
from .demand import Asker, Demand
from .options import Loading, Placing
from .text import notice

Result = TypeVar("Result")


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


class CompiledModel:
    """Sizes stay open, so that one compiled model, and its entry in the cache, serves files of every size.

    If the model cannot be compiled so, it gets the shapes of the files. `shapes` are those that it was loaded with.
    """

    def __init__(self, recipe: Recipe, ask: Asker) -> None:
        self.recipe = recipe
        self.load_time = 0.0
        self._demand: Demand | None = None
        self._leaves_open = True
        self._rates: Mapping[str, int] = {}
        try:
            self.network, total_time = timed(self._compile_somehow, ask)
        except Error as error:
            if self.load_time and self._lacks_only_backends():
                raise AnswerIsNo(str(error)) from error
            raise
        self._first_compile_time = total_time - self.load_time
        for backend in self.network.report.backends:
            if backend.why_unavailable:
                notice(f"{backend.name} is left out: {backend.why_unavailable}")

    @cached_property
    def graph(self) -> Graph:
        """Read again, for the few options that need more than the network."""
        return _read(self.recipe, self.shapes)

    def graph_for(self, inputs: Arrays) -> Graph:
        """With the shapes of these inputs."""
        return _read(self.recipe, self.shapes | {name: array.shape for name, array in inputs.items()})

    @property
    def compile_time(self) -> float:
        """With what the runs have spent on compiling for their sizes."""
        return self._first_compile_time + 1000 * self.network.seconds_compiling

    def run(self, inputs: Arrays) -> tuple[Arrays, float]:
        """The outputs, and the milliseconds that they took apart from compiling."""
        before = self.compile_time
        outputs, milliseconds = timed(self.network.run, inputs)
        return outputs, milliseconds - (self.compile_time - before)

    def serves(self, demand: Demand) -> bool:
        return demand.shapes(self._rates, self._leaves_open) == self.shapes

    def _compile_somehow(self, ask: Asker) -> Network:
        try:
            return self._compile(ask)
        except Error:
            if self._demand is None or not any(map(is_open, (self.declared | self.shapes).values())):
                raise
        self._leaves_open = False
        self.load_time = 0.0
        return self._compile(ask)

    def _compile(self, ask: Asker) -> Network:
        # `compile` frees the file's weights before it packs its own if nothing else holds the graph, as ** would.
        placing = self.recipe.placing
        return compile(
            self._load(ask),
            placing.backends,
            self.recipe.threads or None,
            cpu=placing.cpu,
            device=placing.device,
            fp16_turbo_mode=placing.fp16_turbo_mode,
            bf16_turbo_mode=placing.bf16_turbo_mode,
            fast_math=placing.fast_math,
        )

    def _load(self, ask: Asker) -> Graph:
        def remember(declared: Mapping[str, Declared]) -> dict[str, Shape]:
            demand = self._demand or ask(declared)
            self.declared = dict(declared)
            self.shapes = demand.shapes({}, self._leaves_open)
            self._demand = demand
            return self.shapes

        graph, self.load_time = timed(self.recipe.load, remember)
        assert self._demand
        # The length of a sound depends on the model's rate, which only the loaded model tells.
        self._rates = graph.metadata.sample_rates
        if self._rates and not self.serves(self._demand):
            self.shapes = self._demand.shapes(self._rates, self._leaves_open)
            graph = _read(self.recipe, self.shapes)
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
