"""How far one tensor is from another, in words."""

from ... import Difference
from ...data.words import counted


def amount(found: Difference) -> str:
    if found.unit == "relative":
        return f"{found.error:.1e}" if found.error else "0"
    return counted(int(found.error), found.unit.removesuffix("s"))


def size_in_words(found: Difference) -> str:
    return amount(found) + " of its largest value" * (found.unit == "relative")


def difference_in_words(found: Difference, with_tolerance: bool = True) -> str:
    words = f"off by {size_in_words(found)}"
    return words + f", where {found.tolerance:.3g} is allowed" * with_tolerance if found.error else "the same"
