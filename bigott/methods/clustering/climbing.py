"""Improve partitions from several starts: move many items at once, and fewer if that fails."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bigott.engine.attempts import Offer
from bigott.engine.method import Method, Schedule, Stage
from bigott.engine.state import Contender, State, Step
from bigott.methods.clustering.votes import Partition

_MOST_STEPS = 200
_TOLERANCE = 1e-5
_GROWTH = 4
"""After a step that gains, the next may move this many times as many items."""


class Climb(NamedTuple):
    partition: Partition
    most: int
    """How many items the next step moves."""


@dataclass
class Climbs(Method[Climb | None, np.ndarray]):
    first: np.ndarray
    """The labels that the first attempt starts from."""
    other: Callable[[int], np.ndarray]
    """Those of a later one, from its number."""
    surveyed: Callable[[np.ndarray], Partition]
    attempts: Offer

    first_work = None
    kinds = Climb, Partition

    def schedule(self) -> Schedule:
        return Schedule([], [Stage("start", self._start), Stage("climb", self._climb)])

    def offer(self, state: State[Climb | None]) -> Offer:
        return self.attempts

    def _start(self, state: State[Climb | None]) -> Step[Climb]:
        partition = self.surveyed(self.other(state.attempt) if state.attempt else self.first)
        return Step(Climb(partition, len(partition.items)))

    def _climb(self, state: State[Climb]) -> Step[Climb | None]:
        best, most = state.work
        trial = self.surveyed(best.moved(most)) if most else best
        if trial.value <= best.value:
            most //= 2
        else:
            counts = trial.value - best.value > _TOLERANCE * abs(best.value)
            best, most = trial, min(_GROWTH * most, len(trial.items)) if counts else 0
        if most and state.steps + 1 < _MOST_STEPS:
            return Step(Climb(best, most), done=False)
        return Step(None, contender=Contender(best.labels, -best.value))

    def result(self, state: State[Climb | None]) -> np.ndarray:
        if state.best:
            return state.best.found
        return state.work.partition.labels if state.work else self.first

    salvage = result
