"""Merge the clusters of a tensor's axes as Ward's method does, and choose how many to keep."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from bigott.methods.barycenter.descent import Optimum
from bigott.methods.barycenter.fits import MeanFit, outer
from bigott.methods.clustering.labels import labels_of
from bigott.objectives.fibers import along, other_axes, unfold


class Blocks(NamedTuple):
    """A partition as merging sees it: each block's mean and mean square, and each cluster's number of items."""

    means: np.ndarray
    squares: np.ndarray
    sizes: list[np.ndarray]
    labels: list[np.ndarray]
    misfit: float
    """Minus twice the log-likelihood of the cells, up to a constant."""

    @classmethod
    def of(cls, fit: MeanFit, optimum: Optimum) -> Blocks:
        plans = optimum.plans[0].values()
        found = [np.unique(labels_of(plan), return_inverse=True, return_counts=True) for plan in plans]
        used, labels, sizes = map(list, zip(*found, strict=True))
        means = fit.map(optimum.tensor[np.ix_(*used)])
        squares, cells = fit.mean_squares(optimum.plans)[np.ix_(*used)], outer(sizes)
        misfit = cells.sum() * math.log(np.average(_variances(means, squares), weights=cells))
        return cls(means, squares, sizes, labels, misfit)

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

    def merged(self, axis: int, first: int, second: int) -> Blocks:
        """Each joined block's loss counts against its own variance, since counts vary more where they are high."""
        numbers = np.arange(len(self.sizes[axis]))
        numbers[second], numbers[second + 1 :] = first, numbers[second:-1].copy()
        moved = (numbers == np.arange(len(numbers) - 1)[:, None]) * self.sizes[axis]
        sizes, labels = list(self.sizes), list(self.labels)
        sizes[axis], labels[axis] = moved.sum(1), numbers[labels[axis]]
        mean = partial(along, (moved / sizes[axis][:, None]).__matmul__, axis=axis)
        means, squares = mean(self.means), mean(self.squares)
        scores = (mean(self.means**2) - means**2) / _variances(means, squares)
        return Blocks(means, squares, sizes, labels, self.misfit + float((outer(sizes) * scores).sum()))


def _variances(means: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Never below what rounding in float32 could make of them."""
    return np.maximum(squares - means**2, 0) + 1e-5 * squares + 1e-30


def best_merged(blocks: Blocks, counts: Sequence[int | None]) -> Blocks:
    """`counts` has the number of clusters of each axis, or None where it is to be found."""
    return min(_merges(blocks, counts), key=lambda merged: merged.criterion)


def _merges(blocks: Blocks, counts: Sequence[int | None]) -> Iterator[Blocks]:
    """Ever coarser partitions that have the numbers of clusters that were given."""
    while True:
        shape = blocks.means.shape
        axes = [axis for axis, count in enumerate(counts) if count is not None and shape[axis] > count]
        if not axes:
            yield blocks
            axes = [axis for axis, count in enumerate(counts) if count is None and shape[axis] > 1]
        if not axes:
            return
        blocks = blocks.merged(*min(map(blocks.cheapest_merge, axes))[1:])
