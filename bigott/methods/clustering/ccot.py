"""Co-clustering by the scaling vectors of entropic transport (Laclau et al., ICML 2017): CCOT and CCOT-GW."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bigott.engine.method import Schedule, Stage
from bigott.engine.state import State, Step, generator
from bigott.execution.passes import Passes
from bigott.kernels.sinkhorn import sinkhorn
from bigott.kernels.threads import matmul
from bigott.methods.barycenter.fits import MeanFit, Member, Plans
from bigott.methods.barycenter.members import polytope_to
from bigott.methods.clustering.coclustering import CoClusteringJob
from bigott.methods.clustering.jumps import cut_at_jumps, vote
from bigott.methods.clustering.labels import Clusters
from bigott.objectives.operand import Operand, contract
from bigott.objectives.strategy import Form
from bigott.plans.dense import DensePlan
from bigott.tensors.dense import DenseTensor

F = np.float32

_SAMPLE_SIDE = 96
_SOFTNESS = np.geomspace(2.0, 0.2, 24)
"""The regulariser of each sample or step, as a share of the spread of its costs."""
_BARYCENTER_SIZE = 7


@dataclass(frozen=True)
class Work:
    partitions: tuple[list[np.ndarray], ...] = ()
    """For each scaling so far, the labels of the rows and those of the columns."""
    gains: list[np.ndarray] | None = None


class _Voting(CoClusteringJob[Work]):
    """Each step cuts a scaling vector of the rows and one of the columns at their jumps, and the steps vote."""

    first_work, kinds = Work(), (Work,)

    def _cut(self, state: State[Work], scalings: Iterable[np.ndarray], gains: Any = None) -> Step[Work]:
        partitions = (*state.work.partitions, list(map(cut_at_jumps, scalings, self.counts, strict=True)))
        return Step(Work(partitions, gains), done=len(partitions) == len(_SOFTNESS))

    def labels_so_far(self, state: State[Work]) -> list[np.ndarray] | None:
        return state.work.partitions[-1] if state.work.partitions else None

    def result(self, state: State[Work]) -> Clusters:
        return self.clusters([vote(side) for side in zip(*state.work.partitions, strict=True)], "converged")


class Ccot(_Voting):
    """From transport between the rows and the columns of square samples.

    An item outside a sample gets the scaling that Sinkhorn's update would give it, so that every sample votes on all.
    """

    name = "ccot"

    @staticmethod
    def reserved(shape: Sequence[int]) -> int:
        return sum(shape) * (48 * min(*shape, _SAMPLE_SIDE) + 8 * len(_SOFTNESS) ** 2)

    def schedule(self) -> Schedule:
        return Schedule([Stage("sample", self._sample, gpu=True)])

    def _sample(self, state: State[Work]) -> Step[Work]:
        fit, shape, rng = self.inputs.means, self.tensors[0].shape, generator(self.inputs.seed, state.steps)
        chosen = [rng.choice(length, min(*shape, _SAMPLE_SIDE), replace=False) for length in shape]
        pickers = [(np.arange(length)[:, None] == own).astype(F) for length, own in zip(shape, chosen, strict=True)]
        [[slabs]] = contract([(fit.members[0].operand, [fit.map], pickers)], [0, 1])
        items = [slabs[axis].astype(float) for axis in (0, 1)]
        sample = [own[at] for own, at in zip(items, chosen, strict=True)]
        _, epsilon, potentials = _entropic(_squared_distances(*sample), _SOFTNESS[state.steps])
        distances = (_squared_distances(items[axis], sample[1 - axis]) for axis in (0, 1))
        return self._cut(state, map(partial(_potential, epsilon=epsilon), distances, potentials[::-1], strict=True))


class CcotGw(_Voting):
    """From the entropic Gromov-Wasserstein barycenter of a kernel on the rows and one on the columns.

    One vector can give two clusters the same scaling, so those of all steps to the barycenter are cut.
    """

    name = "ccot-gw"

    @staticmethod
    def reserved(shape: Sequence[int]) -> int:
        return 48 * sum(length**2 for length in shape)

    def schedule(self) -> Schedule:
        return Schedule([Stage("scale", self._scale)])

    @cached_property
    def _kernels(self) -> MeanFit:
        fit, members = self.inputs.means, []
        matrix = fit.map(fit.members[0].operand.array).astype(float)
        for points in matrix, matrix.T:
            kernel = DenseTensor(_gaussian_kernel(points - points.mean(0)))
            polytopes = {"a": polytope_to(kernel, "aa", "a", _BARYCENTER_SIZE)}
            members.append(Member(Operand(kernel, Form.ARRAYS, Passes()), "aa", polytopes, share=0.5))
        return MeanFit(members)

    def _scale(self, state: State[Work]) -> Step[Work]:
        polytopes, rng = [member.polytopes["a"] for member in self._kernels.members], generator(self.inputs.seed)
        gains = state.work.gains or [rng.standard_normal(polytope.shape) for polytope in polytopes]
        matrices, _, potentials = zip(*(_entropic(-gain, _SOFTNESS[state.steps]) for gain in gains), strict=True)
        plans: Plans = [
            {"a": DensePlan(own, *polytope.sides)} for own, polytope in zip(matrices, polytopes, strict=True)
        ]
        return self._cut(state, (rows for rows, _ in potentials), self._kernels.fitted(plans, "a").gains)


def _entropic(costs: np.ndarray, softness: float) -> tuple[np.ndarray, float, tuple[np.ndarray, np.ndarray]]:
    """The entropic plan whose rows each sum to 1; its regulariser; and that times the logarithm of each scaling."""
    (n, m), means = costs.shape, costs.mean(0)
    centred = costs - means
    centred -= centred.min(1, keepdims=True)
    epsilon = softness * float((centred - centred.mean(1, keepdims=True)).std()) or 1.0
    kernel = np.exp(np.maximum(-centred / epsilon, -40)).astype(F)
    u, v, _ = sinkhorn(kernel, np.ones(n), np.full(m, n / m), 1e-4, 200)
    columns = means + epsilon * np.log(v, dtype=float)
    rows = _potential(costs, columns, epsilon)
    return u[:, None] * kernel * v, epsilon, (rows, columns)


def _potential(costs: np.ndarray, other: np.ndarray, epsilon: float) -> np.ndarray:
    """Sinkhorn's update of the rows' scaling, as epsilon times its logarithm."""
    reduced = costs - other
    least = reduced.min(1)
    return least - epsilon * np.log(np.exp((least[:, None] - reduced) / epsilon).sum(1))


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum(np.add.outer((first**2).sum(1), (second**2).sum(1)) - 2 * matmul(first, second.T), 0)


def _gaussian_kernel(points: np.ndarray) -> np.ndarray:
    squares = _squared_distances(points, points)
    return np.exp(-squares / (2 * (np.sqrt(squares).mean() or 1.0) ** 2))
