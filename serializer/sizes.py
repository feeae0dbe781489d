"""Sizes that depend on the data, as plain data. docs/format.md describes the form."""

import json
from typing import Any

from ..core.measures import Measure
from ..core.sizes import Symbol, is_open
from ..core.sizes.expressions import Atom, terms_of


def plain_size(size: int) -> Any:
    if not is_open(size):
        return size
    return {"sum": [[factor, *map(_plain_atom, atoms)] for atoms, factor in terms_of(size)]}


def measure_parameters(measure: Measure) -> str:
    known = [symbol for symbol in measure.symbols if symbol]
    name = known[0].name if known else "size"
    parameters = {
        "name": name if len(measure.symbols) == 1 else name.rpartition("[")[0],
        "limits": [min(x.low for x in known), max(x.high for x in known)] if known else [-(2**63), 2**64 - 1],
        "examples": [symbol.example if symbol else 0 for symbol in measure.symbols],
        "guards": [[plain_size(guard.size), guard.relation.value] for guard in measure.guards],
    }
    return json.dumps(parameters, separators=(",", ":"))


def _plain_atom(atom: Atom) -> Any:
    return atom.index if isinstance(atom, Symbol) else [plain_size(atom.dividend), plain_size(atom.divisor)]
