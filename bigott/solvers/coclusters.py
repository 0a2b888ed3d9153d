"""Co-clusters from a barycenter with one free plan an axis: make too many, then merge as Ward's method does."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from bigott.gradients.choice import Resources
from bigott.gradients.fibers import along, other_axes, unfold
from bigott.solvers.barycenter import Solution, affordable_starts, finish
from bigott.solvers.barycenter_fits import MeanFit, outer
from bigott.solvers.barycenter_members import check_room
from bigott.solvers.barycenter_starts import coordinates, seed_distances
from bigott.solvers.clusters import from_labels, labels_of, with_sizes

Counts = Mapping[str, int | None]
"""By plan, the number of clusters, or None where it is to be found."""

_FIRST_GUESS = 12
_MOST_STARTS = 3
_ROUGH_STEPS = 2


def surplus(count: int | None, length: int, order: int) -> int:
    """How many clusters an axis starts with."""
    return min(length, min(_FIRST_GUESS, int(2 ** (15 / order))) if count is None else 2 * count + 2)


class _Blocks(NamedTuple):
    """A partition as merging sees it: each block's mean and mean square, and each cluster's number of items."""

    means: np.ndarray
    squares: np.ndarray
    sizes: list[np.ndarray]
    labels: list[np.ndarray]
    misfit: float
    """Minus twice the log-likelihood of the cells, up to a constant."""

    @property
    def criterion(self) -> float:
        """Minus twice the integrated classification likelihood, which also pays for the labels and the means."""
        cells = math.prod(sizes.sum() for sizes in self.sizes)
        naming = sum(len(n) * math.log(n.sum()) - 2 * xlogy(n, n / n.sum()).sum() for n in self.sizes)
        return self.misfit + naming + self.means.size * math.log(cells)

    def cheapest_merge(self, axis: int) -> tuple[float, int, int, int]:
        """What merging the two most alike clusters of an axis adds to the residual; the axis; and those two."""
        shares = [sizes / sizes.sum() for sizes in self.sizes]
        rows = unfold(self.means, axis) * np.sqrt(outer([shares[d] for d in other_axes(len(shares), axis)]).ravel())
        products, own = rows @ rows.T, shares[axis]
        squares = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
        costs = squares * np.outer(own, own) / np.add.outer(own, own)
        np.fill_diagonal(costs, np.inf)
        first, second = sorted(divmod(int(costs.argmin()), len(own)))
        return float(costs[first, second]), axis, first, second

    def merged(self, axis: int, first: int, second: int) -> _Blocks:
        """Each joined block's loss counts against its own variance, since counts vary more where they are high."""
        numbers = np.arange(len(self.sizes[axis]))
        numbers[second], numbers[second + 1 :] = first, numbers[second:-1].copy()
        moved = (numbers == np.arange(len(numbers) - 1)[:, None]) * self.sizes[axis]
        sizes, labels = list(self.sizes), list(self.labels)
        sizes[axis], labels[axis] = moved.sum(1), numbers[labels[axis]]
        mean = partial(along, (moved / sizes[axis][:, None]).__matmul__, axis=axis)
        means, squares = mean(self.means), mean(self.squares)
        scores = (mean(self.means**2) - means**2) / _variances(means, squares)
        return _Blocks(means, squares, sizes, labels, self.misfit + float((outer(sizes) * scores).sum()))


def _variances(means: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Never below what rounding in float32 could make of them."""
    return np.maximum(squares - means**2, 0) + 1e-5 * squares + 1e-30


class CoClusterer:
    def __init__(self, fit: MeanFit, counts: Counts, resources: Resources, rng: np.random.Generator) -> None:
        """The plans of `fit` have `surplus` columns."""
        self._fit, self._counts, self._resources, self._rng = fit, counts, resources, rng

    def solve(self) -> Solution:
        fit, points = self._fit, coordinates(self._fit.members[0], self._fit.map, self._rng)
        while True:
            attempts = (self._attempt(fit, points) for _ in range(affordable_starts(fit, _MOST_STARTS)))
            best = min(attempts, key=lambda solution: self._blocks(solution).criterion)
            shapes = {name: polytope.shape for name, polytope in fit.members[0].polytopes.items()}
            crowded = {
                name: min(length, 2 * size)
                for (name, (length, size)), found in zip(shapes.items(), best.tensor.shape, strict=True)
                if self._counts[name] is None and size < length and 3 * found > 2 * size
            }
            if not crowded or best.tensor.size > 2**12:
                return best
            (member,) = (fit := with_sizes(fit, crowded)).members
            check_room([member.held.tensor], fit.axes, [member.polytopes], self._resources)

    def _attempt(self, fit: MeanFit, points: Mapping[str, np.ndarray]) -> Solution:
        polytopes = fit.members[0].polytopes
        labels = [seed_distances(points[name], own, self._rng).argmin(1) for name, own in polytopes.items()]
        solution, settled = finish(*from_labels(fit, labels), limit=_ROUGH_STEPS), False
        while True:
            blocks = min(self._merges(self._blocks(solution)), key=lambda merged: merged.criterion)
            if settled and blocks.means.shape == solution.tensor.shape:
                return solution
            solution, settled = finish(*from_labels(fit, blocks.labels)), True

    def _blocks(self, solution: Solution) -> _Blocks:
        found = [
            np.unique(labels_of(plan), return_inverse=True, return_counts=True) for plan in solution.plans[0].values()
        ]
        used, labels, sizes = map(list, zip(*found, strict=True))
        means = self._fit.map(solution.tensor[np.ix_(*used)])
        squares, cells = self._fit.mean_squares(solution.plans)[np.ix_(*used)], outer(sizes)
        misfit = cells.sum() * math.log(np.average(_variances(means, squares), weights=cells))
        return _Blocks(means, squares, sizes, labels, misfit)

    def _merges(self, blocks: _Blocks) -> Iterator[_Blocks]:
        """Ever coarser partitions that have the numbers of clusters that were given."""
        counts = list(self._counts.values())
        while True:
            shape = blocks.means.shape
            axes = [axis for axis, count in enumerate(counts) if count is not None and shape[axis] > count]
            if not axes:
                yield blocks
                axes = [axis for axis, count in enumerate(counts) if count is None and shape[axis] > 1]
            if not axes:
                return
            blocks = blocks.merged(*min(map(blocks.cheapest_merge, axes))[1:])
