"""Clusters from triplets: a barycenter with clusters to spare, merged, then sharpened on the questions asked.

The square loss reads "not asked" as 0, and gains more from halving a large cluster than from finding a small one. So
partitions are judged by the barycenter's cells [a, a, b], and only by the answers that fall in them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bigott.engine.attempts import Offer
from bigott.engine.method import Job, Schedule, Stage, Subsolve
from bigott.engine.state import State, Step, generator
from bigott.methods.barycenter.corners import corner
from bigott.methods.barycenter.descent import Descent
from bigott.methods.barycenter.fits import Fitted, MeanFit
from bigott.methods.barycenter.members import Inputs
from bigott.methods.barycenter.starts import seed_distances
from bigott.methods.clustering.climbing import Climbs
from bigott.methods.clustering.labels import Clusters, fit_for, labels_of, plans_of
from bigott.methods.clustering.partitions import best_agreement, grown, merged, with_whole_sizes
from bigott.methods.clustering.votes import Votes
from bigott.objectives.workload import SCATTER
from bigott.plans.polytope import Polytope

_BARS = 0.8, 0.72, 0.62, 0.4
"""The agreement that two clusters must beat, as a share of the best there is. Halving a line gives about 0.75."""
_SLIVER = 0.05
"""A cluster with less than this share of the mean size holds only outliers."""
_MOST_STARTS = 24
_ROUGH_ROUNDS = 2
_LAST_STEPS = 3


def spare_clusters(count: int, length: int) -> int:
    return min(length, max(7, count + count // 2))


@dataclass(frozen=True)
class Work:
    labels: np.ndarray
    descent: Descent | None = None
    start: np.ndarray | None = None
    """The labels that climbs begin at."""
    ceiling: float = 1.0
    """The agreement that the answers' noise allows."""


class TripletSearch(Job[Work, Clusters]):
    name, kinds = "triplet clustering", (Work, Descent, Fitted)

    def __init__(self, inputs: Inputs, polytope: Polytope) -> None:
        """Finds each item's cluster in `polytope`. The plan of `inputs` has `spare_clusters`."""
        self._inputs, self.tensors, self._sized = inputs, inputs.tensors, not polytope.loose(1)
        self._polytope = with_whole_sizes(polytope) if self._sized else polytope
        self._length, self._count = polytope.shape
        self.first_work = Work(np.zeros(self._length, int))

    def schedule(self) -> Schedule:
        stages: list[Stage | Subsolve] = [
            Stage("start", self._start, gpu=True),
            Stage("descend", self._descend, gpu=True),
            Stage("merge", self._merge),
            Subsolve("move", self._moves, self._moved, salvaged=True),
            Stage("settle", self._settle),
        ]
        if self._sized:
            stages += [
                Stage("resize", self._resize),
                Subsolve("swap", self._swaps, lambda state, labels: Step(Work(labels)), salvaged=True),
                # The cells [a, a, b] miss the triplets that span three clusters, so all cells get the last word.
                Stage("refit", self._refit),
            ]
        return Schedule(stages)

    @cached_property
    def _votes(self) -> Votes:
        return Votes(self._inputs.tame[0].operand, 1 / self._inputs.means.map.scale)

    def _start(self, state: State[Work]) -> Step[Work]:
        member, rng = self._inputs.members[0], generator(self._inputs.seed)
        seeded = seed_distances(self._inputs.points()["a"], member.polytopes["a"], rng).argmin(1)
        return Step(replace(state.work, descent=Descent(plans_of(member, [seeded]), _ROUGH_ROUNDS)))

    def _descend(self, state: State[Any]) -> Step[Work]:
        descent = state.work.descent.stepped(fit_for(self._inputs.means, state.work.descent.plans))
        return Step(replace(state.work, descent=descent), done=descent.over)

    def _merge(self, state: State[Any]) -> Step[Work]:
        used, fine = np.unique(labels_of(state.work.descent.plans[0]["a"]), return_inverse=True)
        cells = self._votes.cells(fine, len(used))
        labels = merged(cells, self._count)[fine]
        return Step(Work(labels, start=labels, ceiling=best_agreement(cells)))

    def _moves(self, state: State[Any]) -> Climbs:
        """Given sizes get their own starts later."""

        def sizes(rng: np.random.Generator) -> np.ndarray:
            return rng.multinomial(self._length, rng.dirichlet(np.ones(self._count)))

        starts = 0 if self._sized else _MOST_STARTS // 3 if state.steps else _MOST_STARTS
        return self._climbs(state.work.start, sizes, _BARS[state.steps] * state.work.ceiling, False, starts)

    def _moved(self, state: State[Work], labels: np.ndarray) -> Step[Work]:
        """The bar comes down until every cluster is more than a sliver."""
        whole = np.bincount(labels, minlength=self._count).min() >= _SLIVER * self._length / self._count
        return Step(replace(state.work, labels=labels), done=bool(whole) or state.steps + 1 == len(_BARS))

    def _swaps(self, state: State[Work]) -> Climbs:
        sizes = self._polytope.target.weights.astype(int)
        return self._climbs(state.work.labels, lambda rng: sizes, _BARS[-1] * state.work.ceiling, True, _MOST_STARTS)

    def _climbs(
        self, first: np.ndarray, sizes: Callable[..., np.ndarray], bar: float, fixed: bool, more: int
    ) -> Climbs:
        def other(attempt: int) -> np.ndarray:
            rng = generator(self._inputs.seed, attempt, fixed)
            return grown(self._inputs.points()["a"], sizes(rng), rng)

        # An answer is added to the tables of three items, and each table is read.
        time = 4 * SCATTER * (sum(self.tensors[0].chunk_sizes) + self._length * self._count**2)
        surveyed = partial(self._votes.surveyed, count=self._count, bar=bar, fixed=fixed)
        return Climbs(first, other, surveyed, Offer(1, 1 + more, time))

    def _settle(self, state: State[Work]) -> Step[Work]:
        shares = np.bincount(state.work.labels, minlength=self._count) + 0.5
        labels = (self._votes.fits(state.work.labels, self._count) + np.log(shares)).argmax(1)
        return Step(replace(state.work, labels=labels), done=state.steps + 1 == _LAST_STEPS)

    def _resize(self, state: State[Work]) -> Step[Work]:
        """The largest cluster takes the name of the largest size, and so on."""
        ranks = np.argsort(np.argsort(np.bincount(state.work.labels, minlength=self._count)))
        renamed = np.argsort(self._polytope.target.weights)[ranks][state.work.labels]
        return Step(replace(state.work, labels=self._refitted(renamed)))

    def _refit(self, state: State[Work]) -> Step[Work]:
        return Step(Work(self._refitted(state.work.labels)), done=state.steps + 1 == _LAST_STEPS)

    def _refitted(self, labels: np.ndarray) -> np.ndarray:
        return labels_of(corner(self._polytope, None, self._votes.fits(labels, self._count)))

    def result(self, state: State[Work]) -> Clusters:
        plans = plans_of(self._inputs.members[0], [state.work.labels], self._count)
        return Clusters([state.work.labels], MeanFit(self._inputs.members).fitted(plans, "a").tensor, "converged")

    def salvage(self, state: State[Work]) -> Clusters:
        """Before clusters have been merged, all items are in the first."""
        plans = plans_of(self._inputs.members[0], [state.work.labels], self._count)
        return Clusters([state.work.labels], self._inputs.hurried_means(plans, None), "interrupted")

    def constants(self) -> Sequence[Any]:
        return self._inputs.constants()

    def identity(self) -> dict[str, Any]:
        return {"problem": [self._polytope.target.weights, self._sized], "options": [self._inputs.seed]}
