"""Non-maximum suppression."""

from ....layers import NonMaxSuppression
from ....sizes import estimate
from ....tensor import FLOAT32
from ...views import View
from ..kernels.kernel import Axis
from ..kernels.suppression import Candidate, Suppression, SuppressionOperands
from .plan import Lowerer, Site, lowers

INSTRUCTIONS_PER_SWEEP = 30
"""For each vector of candidates, each time that a box is kept."""


@lowers(NonMaxSuppression)
def non_max_suppression(layer: NonMaxSuppression, site: Site, plan: Lowerer) -> None:
    assert plan.node
    boxes, scores, iou_threshold, score_threshold, sigma = map(plan.stored, site.inputs)
    indices, kept_scores, count = (plan.output(tensor, plain=True) for tensor in plan.node.outputs)
    images, classes, length = scores.shape
    lanes = plan.target.lanes
    candidates = View.new((images, classes, len(Candidate._fields), length + lanes), FLOAT32)
    views = SuppressionOperands(
        boxes, scores, iou_threshold, score_threshold, sigma, indices, kept_scores, count, candidates
    )
    by_image = SuppressionOperands(*(view.strides[0] if view.shape else 0 for view in views))
    by_class = SuppressionOperands(*(view.strides[1] if view.shape else 0 for view in views))._replace(boxes=0)
    kernel = Suppression(
        axes=(Axis(images, tuple(by_image)), Axis(classes, tuple(by_class))),
        boxes=length,
        box_stride=boxes.strides[1],
        side_stride=boxes.strides[2],
        score_stride=scores.strides[2],
        capacity=layer.capacity,
        inclusive=layer.inclusive,
        lanes=lanes,
    )
    sweeps = min(estimate(layer.capacity), estimate(length))
    plan.launch(kernel, views, scores.size * (lanes + sweeps * INSTRUCTIONS_PER_SWEEP) // lanes)
