"""A barycenter under any loss, for sharp plans: each cell's value is searched for, in passes over the entries."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from bigott.gradients.fibers import BATCH, carried, other_axes, unfold
from bigott.losses import Affine, Loss
from bigott.problem.posed import FEATURES
from bigott.solvers.barycenter_fits import Fit, Look, Member, Plans, unmapped
from bigott.tensors.chunk import Chunk

_GRID = np.linspace(0, 1, 9)[:, None]
_ROUNDS = 13
"""Each round keeps a quarter of the range, which leaves 1e-8 of it."""


class SearchFit(Fit):
    """Finds each cell's best value if its loss has one valley between the least and the greatest input value."""

    def __init__(self, members: Sequence[Member], loss: Loss) -> None:
        super().__init__(members)
        self.loss = loss

    def look(self, plans: Plans, name: str) -> Look:
        tensor = self._search(plans)
        gains = []
        for member, own, entries in zip(self.members, plans, self._entries(plans), strict=True):
            job = partial(entries.gain, tensor, member.axes_of(name))
            met = sum(member.held.passes.run([(member.held.tensor, job)])[0])
            rest = member.mass / member.polytopes[name].mass
            gains.append(met + rest * member.uniform_gain(own, name, self.loss(tensor, entries.origin)))
        return Look(tensor, self.value(plans, tensor), gains)

    def value(self, plans: Plans, tensor: np.ndarray) -> float:
        """The whole objective, in float64."""
        return float(self._losses(plans, tensor.reshape(1, -1)).sum())

    def means(self, plans: Plans, function: Affine) -> np.ndarray:
        """The barycenter of `MeanFit`, in float64."""
        volumes = self.volumes(plans)
        totals = self._summed([partial(own.totals, function, volumes.size) for own in self._entries(plans)])
        return unmapped(function, totals.reshape(volumes.shape) / np.where(volumes > 0, volumes, np.inf))

    def _summed(self, jobs: Sequence[Callable[[Iterable[Chunk]], np.ndarray]]) -> np.ndarray:
        """One pass over each member with its job, added up by their shares."""
        tensors = [member.held.tensor for member in self.members]
        sums = zip(self.members, self.members[0].held.passes.run(list(zip(tensors, jobs, strict=True))), strict=True)
        return np.sum([member.share / member.mass * sum(parts) for member, parts in sums], axis=0)

    def _search(self, plans: Plans) -> np.ndarray:
        shape = self.volumes(plans).shape
        cells = np.arange(math.prod(shape))
        low, high = (np.full(len(cells), end) for end in self.span)
        for _ in range(_ROUNDS):
            trials = low + _GRID * (high - low)
            best = self._losses(plans, trials).argmin(0)
            low, high = (trials[np.clip(best + shift, 0, len(_GRID) - 1), cells] for shift in (-1, 1))
        # A kink, as of the absolute loss, lies exactly on one of the inputs' values. Those come first, and win ties.
        listed = np.unique(np.concatenate([member.held.tensor.possible_values() for member in self.members]))
        found = trials[best, cells]
        trials = np.stack([listed[abs(listed[:, None] - found).argmin(0)], found])
        return trials[self._losses(plans, trials).argmin(0), cells].reshape(shape)

    def _losses(self, plans: Plans, trials: np.ndarray) -> np.ndarray:
        """What each cell would add to the objective, with each row of `trials` as the flattened barycenter."""
        entries = self._entries(plans)
        apart = self.volumes(plans).ravel() * self.loss(trials, entries[0].origin)
        return apart + self._summed([partial(own.losses, trials) for own in entries])

    def _entries(self, plans: Plans) -> list[_Entries]:
        origin, made = np.clip([0.0], *self.span), []
        for member, own in zip(self.members, plans, strict=True):
            tensor, matrices = member.held.tensor, {name: plan.to_sparse() for name, plan in own.items()}
            matrices[FEATURES] = scipy.sparse.eye_array(tensor.shape[-1], format="csr")
            made.append(_Entries([matrices[name] for name in self.axes], self.loss, origin, tensor.antisymmetric))
        return made


@dataclass
class _Entries:
    """Sums over a tensor's entries of what each costs beyond a cell that holds `origin`, as missing entries do."""

    plans: list[csr_array]
    loss: Loss
    origin: np.ndarray
    antisymmetric: bool

    def _carried(
        self, chunks: Iterable[Chunk], axes: Sequence[int], width: int
    ) -> Iterator[tuple[Chunk, np.ndarray, np.ndarray]]:
        """In batches: entries, the flat index that the plans of `axes` take each to, and the mass that goes there."""
        plans, size = [self.plans[axis] for axis in axes], max(256, BATCH // max(width, 4))
        for chunk in chunks:
            for start in range(0, len(chunk), size):
                piece = chunk[start : start + size]
                for entries in (piece, piece.mirrored()) if self.antisymmetric else (piece,):
                    for owners, images, mass in carried(entries.indices[axes], plans, slice(None)):
                        cells = np.ravel_multi_index(tuple(images), [plan.shape[1] for plan in plans])
                        yield entries[owners], cells, mass

    def totals(self, function: Affine, size: int, chunks: Iterable[Chunk]) -> np.ndarray:
        sums = np.zeros(size)
        for entries, cells, mass in self._carried(chunks, list(range(len(self.plans))), 1):
            sums += np.bincount(cells, function(entries.values.astype(float)) * mass, size)
        return sums

    def losses(self, trials: np.ndarray, chunks: Iterable[Chunk]) -> np.ndarray:
        sums, apart = np.zeros(trials.shape), self.loss(trials, self.origin)
        for entries, cells, mass in self._carried(chunks, list(range(len(self.plans))), len(trials)):
            losses = (self.loss(trials[:, cells], entries.values) - apart[:, cells]) * mass
            sums += [np.bincount(cells, row, trials.shape[1]) for row in losses]
        return sums

    def gain(self, tensor: np.ndarray, axes: Sequence[int], chunks: Iterable[Chunk]) -> np.ndarray:
        gain = np.zeros(self.plans[axes[0]].shape[::-1])
        fibers = {axis: unfold(tensor, axis) for axis in axes}
        apart = {axis: self.loss(fibers[axis], self.origin) for axis in axes}
        for chunk in chunks:
            for axis in axes:
                for entries, cells, mass in self._carried([chunk], other_axes(tensor.ndim, axis), len(gain)):
                    gains = (apart[axis][:, cells] - self.loss(fibers[axis][:, cells], entries.values)) * mass
                    gain += [np.bincount(entries.indices[axis], row, gain.shape[1]) for row in gains]
        return gain.T
