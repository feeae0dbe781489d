"""From what a user typed to a Target."""

import difflib
import re

from ....errors import UnsupportedError
from ..codegen.target import Target
from .cores import BOARDS, CORES
from .detection import best_target, runnable_targets
from .instruction_sets import TARGETS


def named_targets() -> dict[str, Target]:
    targets = {target.name: target for target in (*TARGETS, *runnable_targets(), *CORES)}
    return targets | {board: targets[core] for board, core in BOARDS.items()}


def find_target(name: str | None) -> Target:
    """An instruction set, a core or a board, in any case and punctuation. None is the best that this machine runs."""
    if not name or _plain(name) == "native":
        return best_target()
    targets = named_targets()
    names = {_plain(known): known for known in targets}
    if _plain(name) in names:
        return targets[names[_plain(name)]]
    nearest = [names[key] for key in _nearest(_plain(name), list(names))]
    hint = f"the nearest names are {', '.join(nearest)}" if nearest else f"choose from {', '.join(targets)}"
    raise UnsupportedError(f"there is no CPU called {name!r}; {hint}")


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


def _nearest(name: str, known: list[str]) -> list[str]:
    """People shorten a name, as in A76 or pi5, more often than they misspell it."""
    return [key for key in known if name in key] or difflib.get_close_matches(name, known, n=4)
