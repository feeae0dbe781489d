"""Quantizes a model as the command line asks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ... import Error, Graph, quantize_with_report
from ...data import Preparer, Settings
from ...data.inputs.sample import Sample
from ...data.shapes import Declared, Shape
from ..running.folder import progress_bar
from .loss import Loss
from .options import Quantizing
from .samples import SampleFiles, SampleReader


class QuantizingJob:
    def __init__(self, options: Quantizing, settings: Settings, not_samples: Sequence[Path | None]) -> None:
        self._options = options
        self._settings = settings
        self._files = SampleFiles(options.calibrate, not_samples) if options.calibrate else None

    @property
    def files(self) -> list[Path]:
        return self._files.paths if self._files else []

    def shapes(self, declared: Mapping[str, Declared], given: Mapping[str, Shape]) -> dict[str, Shape]:
        """The first sample fills in the sizes that are left open. An open batch stays 1."""
        opened = {name: shape for name, shape in declared.items() if name not in given and _is_open(shape)}
        if not (self._files and opened):
            return dict(given)
        for path in self.files:
            with suppress(Error):  # Reading the samples will report it.
                sample = Sample.of(self._files.given(path), list(declared)).heard(self._settings, {})
                found = sample.shapes(declared, given)
                return {**given, **{name: _one_of(found[name], opened[name]) for name in opened if name in found}}
        return dict(given)

    def quantize(self, graph: Graph) -> Loss | None:
        """None if the command line does not ask for it."""
        options = self._options
        if not options.scheme:
            return None
        samples = SampleReader(self._files, Preparer(graph, self._settings)) if self._files else None
        ends = options.ends or "float"
        with _stages() as progress:
            quantized = quantize_with_report(
                graph, samples, options.scheme, ends=ends, allowed_loss=options.allowed_loss, progress=progress
            )
        return Loss(options.scheme, quantized)


@contextmanager
def _stages() -> Iterator[Callable[[str, int, int | None], None]]:
    """One bar, which starts again for each stage."""
    with progress_bar() as bar:
        task = bar.add_task("Preparing", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done, total=total)

        yield show


def _is_open(shape: Declared) -> bool:
    return shape is None or not all(isinstance(size, int) for size in shape[1:] or shape)


def _one_of(shape: Shape, declared: Declared) -> Shape:
    has_open_batch = declared is not None and len(declared) > 1 and not isinstance(declared[0], int)
    return (1, *shape[1:]) if has_open_batch else shape
