"""Elementwise layers: a work-item for each vector of the output."""

from ....layers import (
    Activation,
    Cast,
    Comparison,
    Dequantize,
    Elementwise,
    ElementwiseBinary,
    ElementwiseUnary,
    LogicalBinary,
    Quantize,
    Select,
)
from ...fusion import Step
from ...views import View
from ..codegen.steps import write_step
from ..site import Site, generates


@generates(
    Activation, Cast, Comparison, Dequantize, ElementwiseBinary, ElementwiseUnary, LogicalBinary, Quantize, Select
)
def elementwise(layer: Elementwise, site: Site) -> View:
    step = Step(layer, tuple(info.encoding for info in site.infos), site.result.encoding)
    views = [view.broadcast(site.result.shape) for view in site.inputs]
    code = site.kernel(*views)
    with site.each_vector(code, site.result.size) as at:
        site.finish(code, at, write_step(code, step, [code.load(view, at) for view in views]))
    return site.output
