"""Clusters from triplets: a barycenter with clusters to spare, merged, then sharpened on the questions asked.

The square loss reads "not asked" as 0, and gains more from halving a large cluster than from finding a small one. So
partitions are judged by the barycenter's cells [a, a, b], and only by the answers that fall in them.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.solvers.barycenter import finish
from bigott.solvers.barycenter_corners import corner
from bigott.solvers.barycenter_fits import MeanFit
from bigott.solvers.barycenter_starts import coordinates, seed_distances
from bigott.solvers.clusters import from_labels, labels_of
from bigott.solvers.clusters_votes import Votes

_BARS = 0.8, 0.72, 0.62, 0.4
"""The agreement that two clusters must beat, as a share of the best there is. Halving a line gives about 0.75."""
_SLIVER = 0.05
"""A cluster with less than this share of the mean size holds only outliers."""
_MOST_STARTS = 24
_WORK = 1e6
"""Starts are as many as make this many entries."""
_ROUGH_STEPS = 6
_LAST_STEPS = 3


def spare_clusters(count: int, length: int) -> int:
    return min(length, max(7, count + count // 2))


def cluster_triplets(fit: MeanFit, polytope: Polytope, rng: np.random.Generator) -> np.ndarray:
    """Each item's cluster in `polytope`. The plan of `fit` has `spare_clusters`."""
    search = _Search(fit, polytope.shape[1], rng)
    return search.free(search.starts) if polytope.loose(1) else search.sized(_with_whole_sizes(polytope))


class _Search:
    def __init__(self, fit: MeanFit, count: int, rng: np.random.Generator) -> None:
        (member,) = fit.members
        length, self._count = member.held.tensor.shape[0], count
        entries = sum(member.held.tensor.chunk_sizes)
        self._votes, self._rng = Votes(member.held, 1 / fit.map.scale), rng
        self._points = coordinates(member, fit.map, rng)["a"]
        seeded = seed_distances(self._points, member.polytopes["a"], rng).argmin(1)
        rough = finish(*from_labels(fit, [seeded]), limit=_ROUGH_STEPS if entries < 2 * _WORK else 2)
        used, fine = np.unique(labels_of(rough.plans[0]["a"]), return_inverse=True)
        cells = self._votes.cells(fine, len(used))
        self._ceiling, self._merged = _best_agreement(cells), _merged(cells, self._count)[fine]
        self.starts = int(min(_MOST_STARTS, _WORK // (entries + length * self._count**2)))

    def free(self, starts: int) -> np.ndarray:
        """The bar comes down until every cluster is more than a sliver."""
        length, count = len(self._points), self._count
        sizes = (self._rng.multinomial(length, self._rng.dirichlet(np.ones(count))) for _ in range(starts))
        begun = [self._merged, *(_grown(self._points, own, self._rng) for own in sizes)]
        for bar in _BARS:
            labels = self._best(begun, bar, fixed=False)
            if np.bincount(labels, minlength=count).min() >= _SLIVER * length / count:
                break
            begun = begun[: 1 + starts // 3]
        for _ in range(_LAST_STEPS):
            shares = np.bincount(labels, minlength=count) + 0.5
            labels = (self._votes.fits(labels, count) + np.log(shares)).argmax(1)
        return labels

    def sized(self, polytope: Polytope) -> np.ndarray:
        sizes, found = polytope.target.weights.astype(int), self.free(0)
        renamed = np.argsort(sizes)[np.argsort(np.argsort(np.bincount(found, minlength=self._count)))][found]
        begun = [
            self._refitted(polytope, renamed),
            *(_grown(self._points, sizes, self._rng) for _ in range(self.starts)),
        ]
        labels = self._best(begun, _BARS[-1], fixed=True)
        # Those cells miss the triplets that span three clusters. Where such are common, all cells get the last word.
        shares = sizes / sizes.sum()
        spanning = 1 - 3 * (shares**2).sum() + 2 * (shares**3).sum()
        for _ in range(_LAST_STEPS if spanning > 0.1 else 0):
            labels = self._refitted(polytope, labels)
        return labels

    def _refitted(self, polytope: Polytope, labels: np.ndarray) -> np.ndarray:
        return labels_of(corner(polytope, None, self._votes.fits(labels, self._count)))

    def _best(self, begun: Iterable[np.ndarray], bar: float, fixed: bool) -> np.ndarray:
        climbed = (self._votes.climb(labels, self._count, bar * self._ceiling, fixed) for labels in begun)
        return max(climbed, key=lambda partition: partition.value).labels


def _best_agreement(cells: np.ndarray) -> float:
    """What the answers' noise allows: the mean of the cell that is surest to be high."""
    sizes = cells[..., 1].ravel() + 1
    means = cells[..., 0].ravel() / sizes
    return float(means[(means - 1.5 / np.sqrt(sizes)).argmax()])


def _merged(cells: np.ndarray, count: int) -> np.ndarray:
    """The new number of each cluster, after joining the two that are least well told apart until `count` remain."""
    numbers = np.arange(len(cells))
    while (size := numbers.max() + 1) > count:
        joined, moved = cells, np.eye(size)[numbers]
        for _ in range(3):
            joined = np.tensordot(moved.T, np.moveaxis(joined, 2, 0), 1)
        own = joined[np.arange(size), np.arange(size)]
        both = own + own.swapaxes(0, 1)
        first, second = sorted(divmod(int((both[..., 0] / (both[..., 1] + 1) + 9 * np.eye(size)).argmin()), size))
        numbers = np.where(numbers == second, first, numbers - (numbers > second))
    return numbers


def _with_whole_sizes(polytope: Polytope) -> Polytope:
    """Sizes are rounded so that they add up, and no item is split."""
    length, exact = polytope.shape[0], polytope.target.weights
    sizes = np.floor(exact + 1e-6)
    sizes[np.argsort(sizes - exact, kind="stable")[: length - int(sizes.sum())]] += 1
    return replace(polytope, target=Items(sizes))


def _grown(points: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The smallest cluster first takes the items nearest to one that is drawn among those far out."""
    *smaller, largest = np.argsort(sizes)
    labels, left = np.full(len(points), largest), np.arange(len(points))
    for cluster in smaller:
        own = points[left]
        running = np.cumsum(((own - own.mean(0)) ** 2).sum(1))
        centre = own[np.searchsorted(running, running[-1] * rng.random())]
        left = left[np.argsort(((own - centre) ** 2).sum(1))]
        labels[left[: sizes[cluster]]], left = cluster, left[sizes[cluster] :]
    return labels
