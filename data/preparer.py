"""Makes a model's inputs of files, pictures, sounds and numbers."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import Error, Graph
from .inputs.arrays import StoredArray
from .inputs.flat import Number
from .inputs.folders import files_in
from .inputs.reader import Given, read_file
from .inputs.sample import Sample
from .inputs.scaling import UnknownScaling
from .inputs.sizing import shapes_for
from .inputs.sounds import Sound, SoundWindows
from .inputs.source import Feed, Place, Wanted
from .interface import Interface
from .results.heads import usual_resize
from .settings import Settings
from .shapes import Shape
from .values import Array


class Inputs(dict[str, Array]):
    """The arrays for one run. They remember how they were made, so that results can be mapped back."""

    def __init__(self, feeds: Mapping[str, Feed], place: Place) -> None:
        super().__init__({name: feed.array for name, feed in feeds.items()})
        self.feeds = feeds
        self.place = place

    @property
    def picture(self) -> Feed | None:
        return next((feed for feed in self.feeds.values() if _is_picture(feed)), None)


class Preparer:
    """Does to an input all that armnn-run does. It does not keep the graph's weights in memory."""

    def __init__(self, graph: Graph | Interface, settings: Settings | None = None) -> None:
        self.interface = Interface.of(graph)
        self.settings = settings or Settings()
        self._usual_resize = usual_resize(self.interface, self.settings)

    def prepare(self, *sources: Any, **named: Any) -> Inputs:
        """Each source is a path, a Pillow image, an array, a number, or what `picture` or `sound` gives."""
        return self.inputs_of(self._sample(_given(sources, named)))

    def pieces(self, *sources: Any, **named: Any) -> Iterator[Inputs]:
        """The inputs for each window of a sound or page of a picture; otherwise just one."""
        return self.pieces_of(self._sample(_given(sources, named)))

    def folder(self, path: str | os.PathLike[str], **named: Any) -> "Folder":
        """The inputs for every file of a folder. `named` gives the inputs that are the same for all."""
        return Folder(self, files_in(Path(path)), _given((), named))

    def pieces_of(self, sample: Sample) -> Iterator[Inputs]:
        if any(isinstance(series, SoundWindows) and len(series) > 1 for series in sample.series.values()):
            self._refuse_lost_state(sample)
        return (self.inputs_of(piece, place) for place, piece in sample.pieces())

    def _refuse_lost_state(self, sample: Sample) -> None:
        """A state that starts from the same number in every window forgets all that came before."""
        for name, info in self.interface.inputs.items():
            updates = [output for output, made in self.interface.outputs.items() if made == info]
            if updates and math.prod(info.example.shape) > 1 and isinstance(sample.sources[name], Number):
                raise Error(
                    f"input {name!r} would start afresh in every window, although {updates[0]!r} looks like its next "
                    f"value; give --carry {updates[0]}={name} in its place, or a file if it is no state"
                )

    def inputs_of(self, sample: Sample, place: Place | None = None) -> Inputs:
        return self._fed(sample, shapes_for(sample.sources, self.interface), place or {})

    def batches_of(self, given: Sequence[Given]) -> Iterator[Inputs]:
        """As `pieces`. A file that holds a batch, where the graph takes one sample, gives each of its rows."""
        sample = self._sample(given)
        shapes = {name: info.shape for name, info in self.interface.inputs.items()}
        try:
            sample.shapes(shapes, {})
        except Error:
            if rows := self._rows_of(sample, shapes):
                return rows
        return self.pieces_of(sample)

    def _rows_of(self, sample: Sample, shapes: Mapping[str, Shape]) -> Iterator[Inputs] | None:
        opened = {
            name: (f"{name}[0]", *free[1:]) if shapes[name][:1] == (1,) else free
            for name, free in self.interface.open_shapes.items()
        }
        with suppress(Error):
            found = shapes_for(sample.sources, replace(self.interface, open_shapes=opened))
            batched = {name for name, shape in found.items() if shape[:1] != (1,) and shapes[name][:1] == (1,)}
            if len(counts := {found[name][0] for name in batched}) == 1:
                feeds = self._fed(sample, found, {}).feeds
                return (Inputs(_row(feeds, batched, row), {}) for row in range(*counts))
        return None

    def _sample(self, given: Sequence[Given]) -> Sample:
        if not given:
            raise Error("nothing is given to prepare")
        return Sample.of(given, list(self.interface.inputs)).heard(self.settings, self.interface.metadata.sample_rates)

    def _fed(self, sample: Sample, shapes: Mapping[str, Shape], place: Place) -> Inputs:
        feeds = {}
        for name, info in self.interface.inputs.items():
            shaped = replace(info, shape=shapes[name])
            wanted = Wanted(name, shaped, self.interface, self.settings, self._usual_resize)
            try:
                feeds[name] = sample.sources[name].feed(wanted)
            except UnknownScaling as error:
                from .advice import scaling_advice

                raise UnknownScaling(f"{error}; {scaling_advice(self.interface, name)}") from None
        return Inputs(feeds, place)


@dataclass(frozen=True)
class Folder:
    """Reads one file at a time, and can be gone through more than once."""

    preparer: Preparer
    files: list[Path]
    common: Sequence[Given]

    def __iter__(self) -> Iterator[Inputs]:
        for file in self.files:
            try:
                yield from self.preparer.batches_of([*read_file(file), *self.common])
            except Error as error:
                if isinstance(error, UnknownScaling) or str(file) in str(error):
                    raise
                raise Error(f"{file}: {error}") from error

    def __length_hint__(self) -> int:
        return len(self.files)


def refuse_idle_settings(settings: Settings, inputs: Inputs) -> None:
    """An option that changed nothing would leave the user believing that it had."""
    if settings.is_for_pictures and inputs.picture is None:
        raise Error("--pixels, --mean, --std, --bgr, --invert and --resize apply to pictures, and none was given")
    if settings.is_for_sounds and not any(isinstance(feed.source, Sound) for feed in inputs.feeds.values()):
        raise Error("--sample-rate, --window and --hop apply to sounds, and none was given")


def _is_picture(feed: Feed) -> bool:
    """Asked without importing Pillow."""
    return hasattr(feed.source, "image")


def _row(feeds: Mapping[str, Feed], batched: set[str], row: int) -> dict[str, Feed]:
    return {**feeds, **{name: replace(feeds[name], array=feeds[name].array[row : row + 1]) for name in batched}}


def _given(sources: Sequence[Any], named: Mapping[str, Any]) -> list[Given]:
    pairs = [*((None, source) for source in sources), *named.items()]
    return [given for name, source in pairs for given in _read(name, source)]


def _read(name: str | None, source: Any) -> list[Given]:
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source), name)
    if isinstance(source, int | float | np.number):
        return [(name, Number(np.asarray(source).item()))]
    if isinstance(source, np.ndarray):
        return [(name, StoredArray("the array", source))]
    if hasattr(source, "feed"):
        return [(name, source)]
    from PIL import Image

    from .inputs.image_files import as_shown

    if isinstance(source, Image.Image):
        return [(name, as_shown("the picture", source))]
    raise Error(f"an input is a path, a picture, a sound, an array or a number, not a {type(source).__name__}")
