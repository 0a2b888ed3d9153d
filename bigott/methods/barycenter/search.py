"""A barycenter under any loss, for sharp plans: each cell's value is searched for, in passes over the entries."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from bigott.losses.fitted import Loss
from bigott.losses.maps import Affine
from bigott.methods.barycenter.fits import Fit, Fitted, MeanFit, Member, Plans, outer, unmapped
from bigott.objectives.fibers import BATCH, carried, other_axes, unfold
from bigott.plans.polytope import remainder
from bigott.problem.posed import FEATURES
from bigott.tensors.chunk import Chunk

_GRID = np.linspace(0, 1, 9)[:, None]
_ROUNDS = 13
"""Each round keeps a quarter of the range, which leaves 1e-8 of it."""


class SearchFit(Fit):
    """Finds each cell's best value if its loss has one valley between the least and the greatest input value.

    Its sums only add losses up, in float64, so no large value hides a small one.
    """

    def __init__(self, members: Sequence[Member], loss: Loss, width: float | None = None) -> None:
        """`width` is the range that ordinary values span, if that is less than all values do."""
        super().__init__(members)
        self.loss, (low, high) = loss, self.span
        self._rounds = _ROUNDS + (math.ceil(math.log(max((high - low) / width, 1), 4)) if width else 0)

    def fitted(self, plans: Plans, name: str) -> Fitted:
        tensor, gains = self.tensor(plans), []
        for member, own, entries in zip(self.members, plans, self._entries(plans), strict=True):
            axes, marginals = member.axes_of(name), member.marginals(own)
            parts = member.operand.passes.run([(member.operand.tensor, partial(entries.by_item, tensor, axes))])[0]
            costs, rest = np.sum([own for own, _ in parts], axis=0), member.mass / member.polytopes[name].mass
            for number, axis in enumerate(axes):
                cells = rest * outer([marginals[other] for other in other_axes(tensor.ndim, axis)]).ravel()
                zeros = remainder(cells, np.sum([met[number] for _, met in parts], axis=0))
                costs += zeros @ unfold(self._against_zero(tensor), axis).T
            gains.append(-costs)
        return Fitted(tensor, self.value(plans, tensor), gains)

    def tensor(self, plans: Plans) -> np.ndarray:
        """The best barycenter for the plans."""
        if self.loss.name in ("square", "kl"):
            return self._means(plans, MeanFit(self.members, self.loss.name == "kl").map)
        return self._search(plans)

    def _against_zero(self, values: np.ndarray) -> np.ndarray:
        """The loss against a missing entry, or against a value that it is defined for if there are none."""
        return self.loss(values, np.clip([0.0], *self.span))

    def value(self, plans: Plans, tensor: np.ndarray) -> float:
        """The whole objective, in float64."""
        return float(self._losses(plans, tensor.reshape(1, -1)).sum())

    def _means(self, plans: Plans, function: Affine) -> np.ndarray:
        """The barycenter of `MeanFit`, in float64."""
        volumes = self.volumes(plans)
        totals = self._summed([partial(own.totals, function, volumes.size) for own in self._entries(plans)])
        return unmapped(function, totals.reshape(volumes.shape) / np.where(volumes > 0, volumes, np.inf))

    def _summed(self, jobs: Sequence[Callable[[Iterable[Chunk]], np.ndarray]]) -> np.ndarray:
        """One pass over each member with its job, added up by their shares."""
        tensors = [member.operand.tensor for member in self.members]
        sums = zip(self.members, self.members[0].operand.passes.run(list(zip(tensors, jobs, strict=True))), strict=True)
        return np.sum([member.share / member.mass * sum(parts) for member, parts in sums], axis=0)

    def _search(self, plans: Plans) -> np.ndarray:
        shape = self.volumes(plans).shape
        cells = np.arange(math.prod(shape))
        low, high = (np.full(len(cells), end) for end in self.span)
        for _ in range(self._rounds):
            trials = low + _GRID * (high - low)
            best = self._losses(plans, trials).argmin(0)
            low, high = (trials[np.clip(best + shift, 0, len(_GRID) - 1), cells] for shift in (-1, 1))
        # A kink, as of the absolute loss, lies exactly on one of the inputs' values. Those come first, and win ties.
        listed = np.unique(np.concatenate([member.operand.tensor.possible_values() for member in self.members]))
        found = trials[best, cells]
        trials = np.stack([listed[abs(listed[:, None] - found).argmin(0)], found])
        return trials[self._losses(plans, trials).argmin(0), cells].reshape(shape)

    def _losses(self, plans: Plans, trials: np.ndarray) -> np.ndarray:
        """What each cell would add to the objective, with each row of `trials` as the flattened barycenter."""
        sums = self._summed([partial(own.losses, trials) for own in self._entries(plans)])
        return sums[:-1] + remainder(self.volumes(plans).ravel(), sums[-1]) * self._against_zero(trials)

    def _entries(self, plans: Plans) -> list[_Entries]:
        made = []
        for member, own in zip(self.members, plans, strict=True):
            tensor, matrices = member.operand.tensor, {name: plan.to_sparse() for name, plan in own.items()}
            matrices[FEATURES] = scipy.sparse.eye_array(tensor.shape[-1], format="csr")
            made.append(_Entries([matrices[name] for name in self.axes], self.loss, tensor.antisymmetric))
        return made


@dataclass
class _Entries:
    """Sums over a tensor's entries. The mass that they leave over is that of its zeros."""

    plans: list[csr_array]
    loss: Loss
    antisymmetric: bool

    def _carried(
        self, chunks: Iterable[Chunk], axes: Sequence[int], width: int
    ) -> Iterator[tuple[Chunk, np.ndarray, np.ndarray]]:
        """In batches: entries, the flat index that the plans of `axes` take each to, and the mass that goes there."""
        plans, size = [self.plans[axis] for axis in axes], max(256, BATCH // max(width, 4))
        for chunk in chunks:
            for start in range(0, len(chunk), size):
                piece = chunk[start : start + size]
                for entries in piece.with_implied(self.antisymmetric):
                    for owners, images, mass in carried(entries.indices[axes], plans, slice(None)):
                        cells = np.ravel_multi_index(tuple(images), [plan.shape[1] for plan in plans])
                        yield entries[owners], cells, mass

    def totals(self, function: Affine, size: int, chunks: Iterable[Chunk]) -> np.ndarray:
        sums = np.zeros(size)
        for entries, cells, mass in self._carried(chunks, list(range(len(self.plans))), 1):
            sums += np.bincount(cells, function(entries.values.astype(float)) * mass, size)
        return sums

    def losses(self, trials: np.ndarray, chunks: Iterable[Chunk]) -> np.ndarray:
        """Each cell's losses for each row of `trials`, and then a row for its mass."""
        sums = np.zeros((len(trials) + 1, trials.shape[1]))
        for entries, cells, mass in self._carried(chunks, list(range(len(self.plans))), len(trials)):
            losses = self.loss(trials[:, cells], entries.values) * mass
            sums += [np.bincount(cells, row, trials.shape[1]) for row in (*losses, mass)]
        return sums

    def by_item(
        self, tensor: np.ndarray, axes: Sequence[int], chunks: Iterable[Chunk]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Each item's losses against each of the barycenter's; and by axis, the mass that it has in each fiber."""
        costs = np.zeros(self.plans[axes[0]].shape[::-1])
        fibers = [unfold(tensor, axis) for axis in axes]
        met = [np.zeros((costs.shape[1], own.shape[1])) for own in fibers]
        for chunk in chunks:
            for axis, own, sums in zip(axes, fibers, met, strict=True):
                for entries, cells, mass in self._carried([chunk], other_axes(tensor.ndim, axis), len(costs)):
                    losses = self.loss(own[:, cells], entries.values) * mass
                    costs += [np.bincount(entries.indices[axis], row, costs.shape[1]) for row in losses]
                    np.add.at(sums, (entries.indices[axis], cells), mass)
        return costs.T, met
