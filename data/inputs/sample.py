"""Matches the sources that were given with a model's inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ... import Error
from ..settings import Settings
from ..shapes import Declared, Shape
from ..words import counted, quoted, some_of
from .arrays import StoredArray
from .flat import Filler, Number, Numbers
from .reader import Given, Suggested
from .sounds import Sound, SoundWindows
from .source import Place, Series, Source

RATE_INPUTS = ("sr", "rate", "sample_rate", "samplerate", "sampling_rate")
"""What models call an input that takes their sound's rate."""
SPEECH_RATES = (8000, 16000)
"""Such models take these, and mostly mistake any other for one of them."""


class _Rate(Filler):
    """Keeps the place of an input for a sound's rate, until that is known."""


@dataclass(frozen=True)
class Sample:
    """A source for each of a model's inputs."""

    sources: Mapping[str, Source]

    @classmethod
    def of(cls, given: Sequence[Given], names: Sequence[str], zeros: bool = False) -> "Sample":
        """Sources without a name take what is left, in order. With none at all, the inputs get noise or zeros."""
        if not given:
            return cls(dict.fromkeys(names, Filler(zeros)))
        sources = _bound(given, names)
        if any(isinstance(source, Sound) for source in sources.values()):
            sources = {name: _Rate() for name in names if name.lower() in RATE_INPUTS} | sources
        if missing := [name for name in names if name not in sources]:
            examples = some_of((f"{name}=..." for name in missing), 8).replace(",", "")
            raise Error(
                f"nothing is given for {quoted(missing)}, and noise there would spoil the result; add {examples} "
                "with a file, one number for all elements, or the word random, or --carry for a state"
            )
        return cls({name: sources[name] for name in names})

    def heard(self, settings: Settings, rates: Mapping[str, int]) -> "Sample":
        """With each sound at the model's rate, and in windows if those are asked for. `rates` are the metadata's."""
        sources = dict(self.sources)
        for name, source in self.sources.items():
            if isinstance(source, Sound):
                sound = source.at_rate(self._stated_rate(settings) or rates.get(name, source.rate))
                window = settings.window
                sources[name] = SoundWindows(sound, window, settings.hop or window) if window else sound
                waiting = [other for other, each in sources.items() if isinstance(each, _Rate)]
                sources |= {other: _rate_of(sound, other, bool(settings.sample_rate or rates)) for other in waiting}
        return Sample(sources)

    def _stated_rate(self, settings: Settings) -> int | None:
        for name, source in self.sources.items():
            if name.lower() in RATE_INPUTS and (rate := _only_number(source)) is not None:
                if not 1 <= rate < 2**32 or settings.sample_rate not in (None, rate):
                    wanted = f"--sample-rate is {settings.sample_rate}" if settings.sample_rate else "that is no rate"
                    raise Error(f"input {name!r} is given as {rate:g}, but {wanted}")
                return int(rate)
        return settings.sample_rate

    def shapes(self, declared: Mapping[str, Declared], given: Mapping[str, Shape]) -> dict[str, Shape]:
        """The shapes that were given, else those of the files."""
        shapes = dict(given)
        for name, source in self.sources.items():
            if (shape := source.shape_for(name, shapes.get(name, declared[name]))) is not None:
                shapes[name] = shape
        return shapes

    @property
    def series(self) -> dict[str, Series]:
        return {name: source for name, source in self.sources.items() if isinstance(source, Series)}

    def pieces(self) -> Iterator[tuple[Place, "Sample"]]:
        """A sample for each page or window, or else this one."""
        if not (series := self.series):
            yield {}, self
            return
        if len(set(map(len, series.values()))) > 1:
            counts = some_of(f"{len(one):,} for {name!r}" for name, one in series.items())
            raise Error(f"the inputs differ in their number of pages or windows: {counts}")
        for pieces in zip(*(one.pieces() for one in series.values()), strict=True):
            sources = {name: source for name, (_, source) in zip(series, pieces, strict=True)}
            yield pieces[0][0], Sample({**self.sources, **sources})


def _bound(given: Sequence[Given], names: Sequence[str]) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    unnamed = []
    for name, source in given:
        if name in sources:
            raise Error(f"input {name!r} is given twice, by {_origin(sources[name])} and by {_origin(source)}")
        if name is not None and name in names:
            sources[name] = source
        elif name is None or (isinstance(name, Suggested) and len(names) == 1):
            unnamed.append(source)
        else:
            raise Error(f"{_origin(source)} is given for {str(name)!r}, but the inputs are {quoted(names)}")
    left = [name for name in names if name not in sources]
    if len(unnamed) > len(left):
        origins = f"{len(given):,} ({quoted(_origin(source) for _, source in given)})"
        raise Error(f"the model has {counted(len(names), 'input')} ({quoted(names)}), but was given {origins}")
    return sources | dict(zip(left, unnamed, strict=False))


def _rate_of(sound: Sound, name: str, is_stated: bool) -> Number:
    if not (is_stated or sound.rate in SPEECH_RATES):
        raise Error(
            f"{sound.origin} is at {sound.rate:,} Hz, and nothing is given for {name!r}; "
            f"add the rate that the model takes, as in {name}=16000"
        )
    return Number(sound.rate)


def _origin(source: Source) -> str:
    return source.origin or "noise"


def _only_number(source: Source) -> float | None:
    if isinstance(source, StoredArray | Numbers) and source.array.size == 1 and source.array.dtype.kind in "iuf":
        return float(source.array.item())
    return source.value if isinstance(source, Number) else None
