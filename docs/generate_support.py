"""Writes support.md from the tables and rules that the product itself runs on.

python docs/generate_support.py
"""

import inspect
import textwrap
from pathlib import Path

from armnn.core import layers, tensor
from armnn.core.backends.registry import BUILT_IN, find_backends
from armnn.core.layer import Layer
from armnn.parsers import onnx, tflite

PAGE = Path(__file__).with_name("support.md")

CHOICES = (
    "Random operators give new numbers on each run, and the same sequence after `reset()` or in another process, even "
    "without a seed. With a seed, TfLite's give LiteRT's own numbers. ONNX names no generator, so its operators agree "
    "with other engines in their distributions alone.",
    "Non-maximum suppression takes the earlier of two boxes with equal scores, and no box twice. LiteRT leaves the "
    "order of equal scores open, and repeats a box that has no area.",
    "Float8, float4 and 4-bit tensors may lie inside an ONNX model, where they are held exactly in a wider type. They "
    "cannot be its inputs or outputs.",
)


def paragraph(text):
    return textwrap.fill(text, 120, break_on_hyphens=False)


def table(headings, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [headings, ["---"] * len(headings), *rows])


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def layer_kinds():
    """Every layer that a graph can hold, without the families that they derive from."""
    kinds = [kind for _, kind in inspect.getmembers(layers) if inspect.isclass(kind) and issubclass(kind, Layer)]
    leaves = [kind for kind in kinds if not any(other is not kind and issubclass(other, kind) for other in kinds)]
    families = [kind for kind in kinds if kind not in leaves]
    run = {kind for backend in find_backends(BUILT_IN) for kind in backend.rules.kernels}
    concrete = [kind for kind in leaves if not inspect.isabstract(kind)] + [kind for kind in families if kind in run]
    return sorted(concrete, key=lambda kind: kind.__name__)


def how_it_runs(kind, backend):
    if kind in backend.rules.kernels:
        return "kernel"
    return "expanded" if issubclass(kind, layers.Composite) else "no"


def subjects(rule, backend):
    if all(issubclass(kind, rule.kinds) for kind in backend.rules.kernels):
        return "every layer"
    return ", ".join(kind.__name__ for kind in layer_kinds() if issubclass(kind, rule.kinds))


def rule_tables(backends):
    first, *others = (backend.rules.requirements for backend in backends)
    shared = [rule for rule in first if all(rule in rules for rules in others)]
    own = [(backend.name, backend, [r for r in backend.rules.requirements if r not in shared]) for backend in backends]
    for title, backend, rules in [("Every backend", backends[0], shared), *own]:
        rows = [(subjects(rule, backend), rule.requirement.replace("|", "\\|")) for rule in rules]
        yield f"### {title}"
        yield table(["Layers", "Requirement"], rows) if rows else "No further requirement."


def page():
    backends = find_backends(BUILT_IN)
    sections = [
        "# What is supported",
        paragraph(
            "`python docs/generate_support.py` writes this page from the code. For a particular model, "
            "[armnn-check](armnn-check.md) applies the same rules. [limits.md](limits.md) has the largest "
            "sizes, and [format.md](format.md) what a `.armnn` file can hold."
        ),
        "## Operators",
        "A parser may refuse a form of an operator that it lists, and then says why.",
        f"### TfLite ({len(tflite.OPERATORS)})",
        paragraph(listed(sorted(tflite.OPERATORS))),
        f"### ONNX ({len(onnx.OPERATORS)})",
        paragraph(listed(onnx.OPERATORS)),
        "### Where engines differ",
        *map(paragraph, CHOICES),
        "## Layers",
        paragraph(
            "Parsers turn operators into these layers. An *expanded* layer is spelled out in other layers, and runs "
            "where the backend takes all of those. A StandIn keeps the place of an operator that could not be read."
        ),
        table(
            ["Layer", *(backend.name for backend in backends)],
            [[kind.__name__, *(how_it_runs(kind, backend) for backend in backends)] for kind in layer_kinds()],
        ),
        "## Requirements",
        "A layer that breaks one goes to the next backend in the list.",
        *rule_tables(backends),
        "## Types",
        paragraph(
            f"A tensor is stored as {listed(tensor.STORAGE_TYPES)}. Integers may be quantized, with one scale and "
            "zero point or with a pair for each index along an axis."
        ),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
