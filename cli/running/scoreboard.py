"""Scores a model on a folder, by the truth and beside a second model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ... import Graph, Metadata, with_metadata
from ...data import Agreement, Result, Settings, Truth
from ...data.inputs.reader import Given
from ...data.interface import Interface
from ...data.scoring.accuracy import Accuracy
from ...data.scoring.coco import CocoScore
from ..common.model import CompiledModel, Recipe
from .folder import BadFile, FolderArguments, Runner, blaming
from .options import Scoring
from .session import Run, Session


@dataclass
class Contestant:
    scorer: Accuracy | CocoScore | None
    first: Result | None = None
    """Its inputs show how the files were prepared."""

    def add(self, file: Path, result: Result) -> None:
        self.first = self.first or result
        if self.scorer:
            self.scorer.add(file, result)

    def score_facts(self) -> list[tuple[str, str]]:
        return self.scorer.facts() if self.scorer else []

    def input_facts(self) -> list[tuple[str, str]]:
        return self.first.input_facts() if self.first else []


class Scoreboard:
    def __init__(
        self, scoring: Scoring, folder: FolderArguments, settings: Settings, guard: Callable[[CompiledModel], None]
    ) -> None:
        """`guard` is told of the second model once that is loaded."""
        self._guard = guard
        self._scoring = scoring
        self._settings = settings
        self._truth = Truth(folder.path, scoring.truth, folder.files) if scoring.truth else None
        self.files = self._truth.files if self._truth else folder.files
        self._second: Runner | None = None
        self._other: Contestant | None = None
        self._agreement: Agreement | None = None

    def begin(self, session: Session) -> None:
        """Once the first file has decided the model's shapes."""
        self._session = session
        self._own = self._contestant(session)
        if against := self._scoring.against:
            self._second = Runner(_recipe_for(against, session.model), self._settings, self._start_second)

    def _contestant(self, session: Session) -> Contestant:
        return Contestant(self._truth.scorer(session.explainer) if self._truth else None)

    def _start_second(self, model: CompiledModel) -> Session:
        session = Session(model, self._settings)
        if self._other is None:
            self._guard(model)
            self._other = self._contestant(session)
            self._agreement = Agreement(self._session.explainer, session.explainer)
        return session

    def watch(self, file: Path, given: Sequence[Given], runs: Iterator[Run]) -> Iterator[Run]:
        """Passes on a file's runs, and scores each."""
        others = None
        if self._second:
            session, sample = self._second.ready_for(file, given)
            others = session.runs(sample)
        with blaming(file):
            for run in runs:
                other = next(others, None) if others else None
                if others and other is None:
                    raise BadFile("the two models take it in different numbers of windows")
                self._own.add(file, run.result)
                if other and self._other and self._agreement:
                    self._other.add(file, other.result)
                    self._agreement.add(run.result, other.result)
                yield run

    def facts(self) -> list[tuple[str, str]]:
        facts = [*self._own.score_facts(), *self._own.input_facts()]
        if self._other and self._agreement:
            # Its mistakes would only distract from those of the model that is being scored.
            scores = [fact for fact in self._other.score_facts() if fact[0].startswith(("Top", "mAP"))]
            against = [("Against", str(self._scoring.against)), *scores, *self._agreement.facts()]
            facts += [("", ""), *against, *self._other.input_facts(), ("", "")]
        return facts

    def as_json(self) -> dict[str, Any]:
        against = None
        if self._other and self._agreement:
            score = self._other.scorer and self._other.scorer.as_json()
            against = {"model": str(self._scoring.against), "score": score, "agreement": self._agreement.as_json()}
        return {"score": self._own.scorer and self._own.scorer.as_json(), "against": against}


def _recipe_for(path: Path, first: CompiledModel) -> Recipe:
    """The second model is the reference, so it runs at full precision on the default backends."""
    exact = {"fp16_turbo_mode": False, "bf16_turbo_mode": False, "fast_math": False}
    placing = replace(first.recipe.placing, backends=None, cpu=None, device=None, **exact)
    interface = first.interface
    return replace(first.recipe, path=path, placing=placing, amend=lambda graph: _inheriting(graph, interface))


def _inheriting(graph: Graph, first: Interface) -> Graph:
    """A model with the same ends is the first one's source, and takes the same pictures where it does not say so."""

    def ends(interface: Interface) -> list[dict[str, object]]:
        return [{name: info.shape for name, info in side.items()} for side in (interface.inputs, interface.outputs)]

    if ends(Interface.of(graph)) != ends(first):
        return graph
    names = [field.name for field in fields(Metadata)]
    merged = {name: {**getattr(first.metadata, name), **getattr(graph.metadata, name)} for name in names}
    return with_metadata(graph, Metadata(**merged))
