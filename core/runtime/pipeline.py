"""From a graph to a report or a network."""

from collections.abc import Iterable

from ..backends.protocol import Backend
from ..graph import Graph
from .memory import has_large_weights, release_dropped_graphs
from .network import Network
from .plan import Settings, make_plan
from .recipe import Recipe
from .report import Report


def check(
    graph: Graph,
    backends: Iterable[str | Backend] | None = None,
    *,
    cpu: str | None = None,
    device: str | None = None,
    fp16_turbo_mode: bool = False,
    bf16_turbo_mode: bool = False,
    fast_math: bool = False,
) -> Report:
    """Says where `compile` would put each layer, and every reason why the other backends would not take it."""
    return make_plan(graph, Settings(backends, None, cpu, device, fp16_turbo_mode, bf16_turbo_mode, fast_math)).report


def compile(
    graph: Graph,
    backends: Iterable[str | Backend] | None = None,
    threads: int | None = None,
    *,
    cpu: str | None = None,
    device: str | None = None,
    fp16_turbo_mode: bool = False,
    bf16_turbo_mode: bool = False,
    fast_math: bool = False,
) -> Network:
    """Makes a graph runnable. Each layer goes to the first of the backends (CpuAcc, CpuRef) that takes it.

    `threads` defaults to the cores that the process may use. `cpu` names CpuAcc's instruction set, and `device`
    GpuAcc's device. `fp16_turbo_mode` runs float32 layers in float16, and `bf16_turbo_mode` rounds the inputs and
    weights of Convolution2d and FullyConnected to bfloat16. `fast_math` lets each backend use the one that pays.
    """
    recipe = Recipe(graph, Settings(backends, threads, cpu, device, fp16_turbo_mode, bf16_turbo_mode, fast_math))
    plan = make_plan(graph, recipe.settings)
    is_large = has_large_weights(plan.graph)
    del graph  # Unless the caller keeps it, its weights make room for the packed ones.
    if is_large:
        release_dropped_graphs()
    network = Network(plan, recipe)
    del plan
    if is_large:
        release_dropped_graphs()
    return network
