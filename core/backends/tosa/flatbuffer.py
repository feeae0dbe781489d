"""Writes a program as a TOSA file, through the serializer of tosa-tools."""

import itertools
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from ...errors import UnsupportedError
from .program import Program, Value
from .specification import DEFAULTS, OPERATORS

# A flatbuffer holds 2 GiB, and the operators need room too.
MAX_CONSTANT_BYTES = 2 * 10**9


def why_unavailable() -> str | None:
    try:
        _library()
    except ImportError as error:
        return f"tosa-tools cannot be imported ({error}); install it with: pip install 'armnn-tools[tosa]'"
    return None


def serialize(program: Program, ends: Sequence[str]) -> bytes:
    """`ends` names the inputs and then the outputs."""
    if (size := sum(value.data.nbytes for value in program.values if value.data is not None)) > MAX_CONSTANT_BYTES:
        raise UnsupportedError(f"the constants take {size} bytes, but a TOSA file holds {MAX_CONSTANT_BYTES}")
    tosa = _library()
    # The oldest version that has all that it needs, so that most tools can read it.
    is_draft = any(value.type == "int64" for value in program.values)
    file = tosa.TosaSerializer(targetMajor=1, targetMinor=int(is_draft), targetPatch=0, targetDraft=is_draft)
    block, names = file.currRegion.currBasicBlock, _names(program, ends)
    for value, name in names.items():
        if value.data is not None:
            file.addConst(value.shape, _type(value.type), np.ascontiguousarray(value.data), name)
            continue
        block.addTensor(name, value.shape, _type(value.type))
        if value.operator:
            operator, attributes = getattr(tosa.Op, value.operator), tosa.TosaSerializerAttribute()
            attributes.setAttribute(operator, *(_attribute(value, n) for n in OPERATORS[value.operator].attributes))
            file.addOperator(operator, [names[source] for source in value.inputs], [name], attributes)
    for value in program.inputs:
        block.addInput(names[value])
    for value in program.outputs:
        block.addOutput(names[value])
    return bytes(file.serialize())


def _library() -> Any:
    return import_module("tosa_tools.tosa_serializer")


def _names(program: Program, ends: Sequence[str]) -> dict[Value, str]:
    """TOSA has one name for one tensor, so an end whose name is taken gets a number after it."""
    taken = {""}

    def first_free(candidates: Iterable[str]) -> str:
        taken.add(name := next(name for name in candidates if name not in taken))
        return name

    named = {
        value: first_free(f"{name}_{n}" if n else name for n in itertools.count())
        for value, name in zip((*program.inputs, *program.outputs), ends, strict=True)
    }
    numbers = itertools.count()
    return {v: named.get(v) or first_free(f"{v.operator.lower()}_{n}" for n in numbers) for v in program.values}


def _type(name: str) -> Any:
    return getattr(_library().DType, name.upper().replace("FLOAT", "FP"))


def _attribute(operation: Value, name: str) -> Any:
    tosa, setting = _library(), {**DEFAULTS, **operation.attributes}[name]
    enumerations = {"nan_mode": tosa.NanPropagationMode, "rounding_mode": tosa.RoundingMode, "mode": tosa.ResizeMode}
    if name in enumerations:
        return getattr(enumerations[name], setting)
    if name in ("min_val", "max_val"):
        return list(setting.tobytes())
    return _type(setting) if name == "acc_type" else setting
