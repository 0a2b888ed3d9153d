"""Go on from a sample's embedding with all training answers, which may bear out more dimensions."""

from __future__ import annotations

from bigott.engine.method import Method, Schedule, Stage
from bigott.engine.state import State, Step, generator
from bigott.execution.passes import Passes
from bigott.methods.triplets.embedding import MOST_RELAXINGS, NOTICEABLE, Embedder, Embedding
from bigott.methods.triplets.studies import Study


class Refitting(Method[Embedding, Embedding]):
    kinds = (Embedding,)

    def __init__(self, study: Study, start: Embedding, most_dimensions: int, passes: Passes, seed: int) -> None:
        self._study, self.first_work, self._most_dimensions = study, start, most_dimensions
        self._passes, self._seed = passes, seed

    def schedule(self) -> Schedule:
        if self._study.training is self._study.sample:
            return Schedule()
        if self._study.thinly_sampled:
            return Schedule([Stage("reshape", self._reshape)])
        if self.first_work.fit < NOTICEABLE:
            return Schedule()
        return Schedule([Stage("fit", self._fit), Stage("widen", self._widen), Stage("relax", self._relax)])

    def _embedder(self, state: State[Embedding]) -> Embedder:
        return Embedder(self._study, self._most_dimensions, generator(self._seed, state.steps))

    def _reshape(self, state: State[Embedding]) -> Step[Embedding]:
        return Step(self._embedder(state).shaped(state.work, self._passes))

    def _fit(self, state: State[Embedding]) -> Step[Embedding]:
        return Step(self._embedder(state).fitted(state.work, self._passes))

    def _widen(self, state: State[Embedding]) -> Step[Embedding]:
        wider = self._embedder(state).wider(state.work, self._passes)
        return Step(wider or state.work, done=wider is None)

    def _relax(self, state: State[Embedding]) -> Step[Embedding]:
        best, better = self._embedder(state).relaxed_once(state.work, self._passes)
        return Step(best, done=not better or state.steps + 1 == MOST_RELAXINGS)

    def result(self, state: State[Embedding]) -> Embedding:
        return state.work

    salvage = result
