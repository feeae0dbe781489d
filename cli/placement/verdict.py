"""The end of armnn-check's answer: whether the model runs, and what to try next."""

from collections.abc import Callable

from ... import Report
from ...data.words import counted
from ..common.causes import UNREAD, operators_of


def verdict(report: Report) -> str:
    if not report.supported:
        return f"not supported: no backend takes {_unplaced(report):,} of {counted(len(report.layers), 'layer')}"
    backends = " or ".join(dict.fromkeys(str(layer.backend) for layer in report.layers))
    return f"supported: every layer runs on {backends}" if backends else "supported: there is nothing to compute"


def next_steps(report: Report, check_with: Callable[[list[str]], Report]) -> list[str]:
    """What to try. `check_with` judges the same model on other backends."""
    if report.supported:
        slow = [layer for layer in report.layers if layer.backend == "CpuRef" and layer.reasons.get("CpuAcc")]
        if any(layer.multiplies for layer in slow):
            return [f"CpuRef is slow: for speed, export {operators_of(slow)} in a form that CpuAcc takes"]
        return []
    steps, asked = [], list(report.layers[0].reasons)
    widest = report if "CpuRef" in asked else check_with([*asked, "CpuRef"])
    if gained := _unplaced(report) - _unplaced(widest):
        steps.append(f"add CpuRef, which takes {counted(gained, 'more layer')}: -c {','.join(asked)},CpuRef")
    if left := [layer for layer in widest.layers if layer.backend is None]:
        change = "without" if all(layer.type == UNREAD for layer in left) else "with another form of"
        steps.append(f"export the model {change} {operators_of(left)}, or end it at their inputs with --outputs")
    return steps


def _unplaced(report: Report) -> int:
    return sum(layer.backend is None for layer in report.layers)
