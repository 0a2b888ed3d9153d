"""Co-clusters from a barycenter with one free plan an axis: make too many, then merge and descend in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bigott.engine.attempts import Offer
from bigott.engine.method import Schedule, Stage
from bigott.engine.state import Contender, State, Step, generator
from bigott.methods.barycenter.descent import Descent, Optimum
from bigott.methods.barycenter.fits import Fitted
from bigott.methods.barycenter.footprint import job_of, lay_out
from bigott.methods.barycenter.members import Inputs
from bigott.methods.barycenter.starts import seed_distances
from bigott.methods.clustering.blocks import Blocks, best_merged
from bigott.methods.clustering.coclustering import CoClusteringJob
from bigott.methods.clustering.labels import Clusters, fit_for, labels_of, plans_of, resized
from bigott.planning.budget import within_budget
from bigott.planning.resources import Resources

_FIRST_GUESS = 12
_FIRST_BLOCKS, _MOST_BLOCKS = 2**15, 2**12
"""The most blocks to start with, and the most that are found before the search stops making room for more."""
_ROUGH_ROUNDS = 2
_MOST_STARTS = 3


def surplus(count: int | None, length: int, order: int) -> int:
    """How many clusters an axis starts with."""
    guess = min(_FIRST_GUESS, int(_FIRST_BLOCKS ** (1 / order) + 1e-9))
    return min(length, guess if count is None else 2 * count + 2)


@dataclass(frozen=True)
class Work:
    sizes: dict[str, int]
    """By plan, how many clusters the descent under way started with."""
    descent: Descent | None = None
    merged: bool = False
    """Whether that descent began at merged clusters, rather than at seeds."""


class BlockSearch(CoClusteringJob[Work]):
    name, kinds = "co-clustering", (Work, Descent, Fitted, Optimum)

    def __init__(self, inputs: Inputs, counts: Sequence[int | None], resources: Resources) -> None:
        """The plans of `inputs` have `surplus` columns."""
        super().__init__(inputs, counts)
        self._member, self._resources = inputs.members[0], resources
        self.first_work = Work({name: polytope.shape[1] for name, polytope in self._member.polytopes.items()})

    def schedule(self) -> Schedule:
        stages = Stage("start", self._start, gpu=True), Stage("descend and merge", self._refine, gpu=True)
        return Schedule(each_attempt=stages)

    def offer(self, state: State[Work]) -> Offer:
        return Offer(1, _MOST_STARTS, self.inputs.layout.step_time)

    def _start(self, state: State[Work]) -> Step[Work]:
        return Step(self._seeded(state.work.sizes, state.attempt))

    def _seeded(self, sizes: dict[str, int], attempt: int) -> Work:
        points, rng = self.inputs.points(), generator(self.inputs.seed, attempt, *sizes.values())
        polytopes = {name: resized(own, sizes[name]) for name, own in self._member.polytopes.items()}
        labels = [seed_distances(points[name], own, rng).argmin(1) for name, own in polytopes.items()]
        return Work(sizes, Descent(plans_of(self._member, labels), _ROUGH_ROUNDS))

    def _refine(self, state: State[Work]) -> Step[Work]:
        work, descent = state.work, state.work.descent
        assert descent is not None
        if not descent.over:
            return Step(replace(work, descent=descent.stepped(fit_for(self.inputs.means, descent.plans))), done=False)
        blocks = best_merged(Blocks.of(self.inputs.means, descent.optimum), self.counts)
        if not work.merged or blocks.means.shape != descent.optimum.tensor.shape:
            return Step(Work(work.sizes, Descent(plans_of(self._member, blocks.labels)), merged=True), done=False)
        sizes = self._roomier(work.sizes, blocks.means)
        if sizes == work.sizes:
            return Step(Work(sizes), contender=Contender(descent.optimum, blocks.criterion))
        tensors, axes = self.tensors, self._member.axes
        within_budget(lambda own: lay_out(tensors, axes, sizes, own), self._resources, job_of(tensors, axes, sizes))
        return Step(self._seeded(sizes, state.attempt), done=False)

    def _roomier(self, sizes: dict[str, int], means: np.ndarray) -> dict[str, int]:
        """An axis that has kept most of its clusters may have more."""
        if means.size > _MOST_BLOCKS:
            return sizes
        axes = zip(sizes.items(), self.counts, means.shape, self.tensors[0].shape, strict=True)
        return {
            name: min(length, 2 * size) if count is None and 3 * found > 2 * size else size
            for (name, size), count, found, length in axes
        }

    def labels_so_far(self, state: State[Work]) -> list[np.ndarray] | None:
        furthest = state.best.found if state.best else state.work.descent
        return [labels_of(plan) for plan in furthest.plans[0].values()] if furthest else None

    def result(self, state: State[Work]) -> Clusters:
        assert state.best is not None
        best = state.best.found
        labels = [labels_of(plan) for plan in best.plans[0].values()]
        return self.clusters(labels, "converged" if best.converged else "max_iterations", best.tensor)
