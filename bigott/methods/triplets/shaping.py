"""The stages that choose an embedding's dimension and sharpness, with one fit a step."""

from typing import Any, NamedTuple

from bigott.engine.attempts import Offer
from bigott.engine.method import Method, Schedule, Stage
from bigott.engine.state import State, Step, generator
from bigott.execution.passes import Passes
from bigott.kernels.lanes import WIDTH
from bigott.methods.triplets.embedding import Embedder, Embedding
from bigott.methods.triplets.studies import Study

_DIMENSIONS = 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32
_WIDTHS = 3
"""The first width, and two doublings."""
_WORTH_WIDENING = 0.015
"""Dimensions are doubled again only if the last doubling gained this share of the fit."""
_MOST_RELAXINGS = 8
_NOTICEABLE = 2.0
"""A smaller change in the held-out log likelihood decides nothing."""


class Shape(NamedTuple):
    kept: Embedding
    trial: Embedding | None = None
    """While axes are being dropped, the narrowest so far."""
    top: Embedding | None = None
    """And the one that predicts best."""
    may_widen: bool = True


class Shaping(Method[Shape, Embedding]):
    """Spare dimensions let points pass each other, so a fit starts wide and is cut down. Each attempt is one width.

    It fits the sample, or with `passes` all training answers.
    """

    kinds = Shape, Embedding

    def __init__(self, study: Study, start: Embedding, most: int, passes: Passes | None, key: tuple[int, ...]) -> None:
        """`most` is the most dimensions, and `key` the seed and the position that its random numbers come from."""
        self._study, self._embedder, self._most, self._key = study, Embedder(study, passes), most, key
        self.first_work = Shape(start)

    def schedule(self) -> Schedule:
        each_width = [
            Stage("open", self._open, lambda state: not state.attempt),
            Stage("sharpen", self._sharpen, lambda state: not state.attempt),
            Stage("double", self._double, self._may_double),
            Stage("cut", self._cut, lambda state: state.work.trial is not None),
        ]
        return Schedule([], each_width, [Stage("relax", self._relax)])

    def offer(self, state: State[Shape]) -> Offer:
        return Offer(needed=_WIDTHS)

    def _widened(self, start: Embedding, dimensions: int, *position: int) -> Embedding:
        return self._embedder.widened(start, dimensions, generator(*self._key, *position))

    def _open(self, state: State[Shape]) -> Step[Shape]:
        return Step(Shape(self._widened(state.work.kept, max(state.work.kept.dimensions, WIDTH))))

    def _sharpen(self, state: State[Shape]) -> Step[Shape]:
        best = max(state.work.kept, self._embedder.relaxed(state.work.kept), key=lambda own: own.fit)
        return Step(Shape(best, best, best))

    def _may_double(self, state: State[Shape]) -> bool:
        kept = state.work.kept
        full = kept.dimensions == kept.points.shape[1]
        room = 2 * kept.dimensions <= min(self._most, self._study.items / 3)
        return state.attempt > 0 and state.work.may_widen and full and room

    def _double(self, state: State[Shape]) -> Step[Shape]:
        kept = state.work.kept
        wider = self._widened(kept, 2 * kept.dimensions, state.attempt)
        if kept.behind(wider) < 1:
            return Step(Shape(kept, may_widen=False))
        return Step(Shape(wider, wider, wider, may_widen=wider.fit > (1 + _WORTH_WIDENING) * kept.fit))

    def _cut(self, state: State[Any]) -> Step[Shape]:
        """Drop the last axes and fit again until that clearly harms. Keep the fewest that are about as good as any."""
        kept, trial, top, may_widen = state.work
        trial = self._embedder.narrowed(trial, max(number for number in _DIMENSIONS if number < trial.dimensions))
        top = max(top, trial, key=lambda own: own.fit)
        kept = trial if trial.behind(top) < 0.5 else kept
        if trial.behind(top) > 3 or trial.dimensions == 1:
            return Step(Shape(kept, may_widen=may_widen))
        return Step(Shape(kept, trial, top, may_widen), done=False)

    def _relax(self, state: State[Shape]) -> Step[Shape]:
        """For as long as the predictions get better."""
        kept, trial = state.work.kept, self._embedder.relaxed(state.work.kept)
        done = trial.fit - kept.fit < _NOTICEABLE or state.steps + 1 == _MOST_RELAXINGS
        return Step(Shape(max(kept, trial, key=lambda own: own.fit)), done)

    def result(self, state: State[Shape]) -> Embedding:
        return state.work.kept

    salvage = result


class Refitting(Shaping):
    """Goes on from a sample's embedding with all training answers, which may bear out more dimensions."""

    def schedule(self) -> Schedule:
        if self._study.training is self._study.sample:
            return Schedule()
        if self._study.thinly_sampled:
            return super().schedule()
        if self.first_work.kept.fit < _NOTICEABLE:
            return Schedule()
        return Schedule([Stage("fit", self._fit), Stage("grow", self._grow), Stage("relax", self._relax)])

    def _fit(self, state: State[Shape]) -> Step[Shape]:
        return Step(Shape(self._embedder.fitted(state.work.kept)))

    def _grow(self, state: State[Shape]) -> Step[Shape]:
        kept = state.work.kept
        more = [number for number in _DIMENSIONS if kept.dimensions < number <= self._most]
        wider = self._widened(kept, more[0], state.steps) if more else kept
        return Step(Shape(wider), done=False) if kept.behind(wider) >= 2 else Step(state.work)
