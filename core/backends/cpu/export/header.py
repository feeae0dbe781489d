"""The C header of an export. Text from the model appears only in string literals, escaped."""

import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from ....errors import UnsupportedError
from ....graph import Graph, Tensor
from ....metadata import Metadata
from ....sizes import bounds
from ....tensor import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, TensorInfo

_TEMPLATE = (resources.files(__package__) / "header.h.in").read_text()
_SHAPES = """
/* Some of this model's sizes depend on the data. The tables below give each output's capacity, which its buffer must
   have. A run fills the start of it densely, and these two then tell how many elements it wrote and how many lie along
   an axis. They give 0 after an error. */
#define ${PREFIX}_SIZES_VARY 1
size_t ${prefix}_output_elements($prefix *context, int output);
size_t ${prefix}_output_size($prefix *context, int output, int axis);
"""
_ELEMENTS = {FLOAT32: "float", FLOAT64: "double", FLOAT16: "uint16_t", BFLOAT16: "uint16_t", BOOL: "uint8_t"}
"""C has no 16-bit floats, so those are their bits. Integers have their own names."""
_PLAIN = frozenset(f"{string.ascii_letters}{string.digits} _-+.,:;/()[]'".encode())


def header_text(graph: Graph, prefix: str, cpu: str, memory_bytes: int) -> str:
    return string.Template(_TEMPLATE).substitute(
        prefix=prefix,
        PREFIX=prefix.upper(),
        cpu=_string(cpu),
        memory_bytes=memory_bytes,
        shapes=string.Template(_SHAPES).substitute(prefix=prefix, PREFIX=prefix.upper()) if graph.measures else "",
        inputs=_ends(f"{prefix}_input", f"{prefix}_tensor", graph.inputs, graph.metadata),
        outputs=_ends(f"{prefix}_output", f"{prefix}_tensor", graph.outputs, graph.metadata),
    )


def refuse_foreign_header(path: Path) -> None:
    """Nobody named this file, so one that somebody wrote is not replaced."""
    first_line = _TEMPLATE.partition("\n")[0].encode()
    try:
        with path.open("rb") as file:
            is_ours = file.read(len(first_line)) in (first_line, b"")
    except OSError:  # It is not there, or writing it will say what is wrong.
        return
    if not is_ours:
        raise UnsupportedError(f"{path} is not from an export, and the header would replace it; choose another name")


def _ends(kind: str, structure: str, tensors: Mapping[str, Tensor], metadata: Metadata) -> str:
    """The definitions for each input or each output, and then the table of them all."""
    lines = [f"#define {kind.upper()}_COUNT {len(tensors)}"]
    entries = []
    for number, (name, tensor) in enumerate(tensors.items()):
        end = _End(f"{kind}_{number}")
        info = replace(tensor.info, shape=tuple(bounds(size)[1] for size in tensor.shape))
        entries.append(f"    {{{', '.join(end.fields(name, info, metadata))}}},")
        lines += ["", *end.definitions]
    if entries:  # C has no empty arrays.
        lines += ["", f"static const {structure} {kind}s[] = {{", *entries, "};"]
    return "\n".join([*lines, ""])


class _End:
    """Collects the definitions that one input's or output's entry in the table refers to."""

    def __init__(self, identifier: str) -> None:
        self.identifier = identifier
        self.definitions: list[str] = []

    def fields(self, name: str, info: TensorInfo, metadata: Metadata) -> Iterator[str]:
        self.definitions += [
            f"typedef {_ELEMENTS.get(info.dtype, f'{info.dtype.name}_t')} {self.identifier}_t;",
            f"#define {self.identifier.upper()}_ELEMENTS {info.size}",
            f"#define {self.identifier.upper()}_BYTES {info.nbytes}",
        ]
        yield from (_string(name), _string(info.dtype.name), str(info.nbytes), str(len(info.shape)))
        yield self._array("size_t", "shape", info.shape, str)

        quantization = info.quantization
        scales, zero_points = (quantization.scales, quantization.zero_points) if quantization else ((), ())
        yield from (str(len(scales)), str((quantization and quantization.axis) or 0))
        yield self._array("float", "scales", scales, _float)
        yield self._array("int64_t", "zero_points", zero_points, str)

        yield from (str(int(flags.get(name, False))) for flags in (metadata.bgr, metadata.invert))
        means, stds = (values.tolist() for values in np.broadcast_arrays(*metadata.normalization.get(name, ((), ()))))
        yield from (str(len(means)), self._array("float", "means", means, _float))
        yield self._array("float", "stds", stds, _float)
        yield f"{metadata.sample_rates.get(name, 0)}u"

        labels = metadata.labels.get(name, ())
        yield from (str(len(labels)), self._array("char *const", "labels", labels, lambda x: f"\n    {_string(x)}"))

    def _array(self, element: str, field: str, values: Sequence[Any], spell: Callable[[Any], str]) -> str:
        if not values:
            return "NULL"
        name = f"{self.identifier}_{field}"
        listed = ", ".join(map(spell, values)).replace(" \n", "\n")
        self.definitions.append(f"static const {element} {name}[] = {{{listed}}};")
        return name


def _string(text: str) -> str:
    """An octal escape ends after three digits, whatever follows. A question mark could begin a trigraph."""
    encoded = text.encode(errors="replace")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in encoded) + '"'


def _float(value: float) -> str:
    return f"{np.float32(value)!s}f"
