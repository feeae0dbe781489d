"""Tensors that follow from open sizes, and running sums along an axis of open length."""

from ....layers import Cumulative, Positions, Sizes
from ..kernels.counting import Accumulate, StorePositions, StoreSizes
from .loops import axes_of, merged
from .plan import Lowerer, Site, lowers


@lowers(Sizes)
def sizes(layer: Sizes, site: Site, plan: Lowerer) -> None:
    plan.launch(StoreSizes(layer.values), [plan.output(site.output, plain=True)], len(layer.values))


@lowers(Positions)
def positions(layer: Positions, site: Site, plan: Lowerer) -> None:
    plan.launch(StorePositions(layer.count, plan.target.lanes), [plan.output(site.output, plain=True)], layer.count)


@lowers(Cumulative)
def cumulative(layer: Cumulative, site: Site, plan: Lowerer) -> None:
    views = [plan.stored(site.inputs[0]), plan.output(site.output, plain=True)]
    if layer.reverse:
        views = [view.reversed(layer.axis) for view in views]
    axes = axes_of(site.result.shape, *(view.strides for view in views))
    line = axes.pop(layer.axis)
    plan.launch(Accumulate(layer.operation, merged(axes, 2), line, layer.exclusive), views, site.result.size * 4)
