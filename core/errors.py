"""Every way in which the product says no."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Error(Exception):
    """A model or an input was refused. The message says what is wrong, where, and the way out."""


class FormatError(Error):
    """A file is damaged, or is not what it should be."""


class LayerError(Error):
    """A layer's parameters do not fit the shapes or types of its inputs."""


class UnsupportedError(Error):
    """Something is valid, but cannot be done here."""


class InputError(Error):
    """The values given to a network are not what it takes."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """Puts the file, layer or input that is being worked on in front of any refusal."""
    try:
        yield
    except Error as error:
        if place:
            error.args = (f"{place}: {error}",)
        raise


def listed_causes(refusals: Iterable[tuple[str, str]]) -> str:
    """For one message about many layers. From pairs of a cause and a layer's name, each cause once."""
    places = defaultdict(list)
    for cause, name in refusals:
        places[cause].append(name)
    return "; ".join(
        f"{cause} (at {first!r}" + f" and {len(others)} more" * bool(others) + ")"
        for cause, (first, *others) in places.items()
    )
