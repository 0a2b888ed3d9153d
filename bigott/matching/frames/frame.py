"""The frame that suits some pairs best.

Inner products factor, so the gain of a plan T is X (Xᵀ T Y) Yᵀ. The singular vectors of Xᵀ T Y turn both sides into one
frame, in which a source's best targets are its nearest neighbours.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.neighbours import FEW_COLUMNS, nearest, nearest_by_tree, squared_distances
from bigott.kernels.threads import matmul, over_rows
from bigott.tensors.points.spectra import Spectrum

F = np.float32

type Positions = tuple[np.ndarray, np.ndarray]
"""The positions of some sources, and of some targets."""

_COLOUR = 0.75
"""Axes count by this power of their spreads. The leading ones often hold what one side alone has, such as frequency."""
_THIN, _THIN_DIMENSIONS = 0.7, 5.0
"""A space is thin if a few axes hold this share of its variance, and its points' neighbours fill no more dimensions.
A tree can then search it. Clusters may pass the first test, though all that tells their items apart lies in other axes.
"""
_PROBED, _PROBED_NEIGHBOURS = 1024, 8
THIN_WIDTH = 24
"""The most axes that a tree is given."""
_WORTH_A_TREE = 2**29
"""Pairs, below which matrix products are quicker even in a thin space."""
_LEEWAY = 0.3
_HEIGHT = 1024
"""Rows that stay in the cache while they are turned."""
_CROWD, _CROWD_SAMPLE = 2, 2**12
"""A hub is known by its distances to so many of a sample of the other side."""
_FADING = 0.3
"""Of a rough spectrum, axes fade whose share of the variance is below this share of the misfit."""
_MANY = 8.0
"""From about this many dimensions on, a point's distance from the centre says more of its noise than of its place."""


class Pairs(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, partners: np.ndarray) -> Pairs:
        rows = np.flatnonzero(partners >= 0)
        return cls(rows, partners[rows], np.ones(len(rows)))

    @classmethod
    def joined(cls, *parts: Pairs) -> Pairs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def some(self, kept: np.ndarray) -> Pairs:
        return Pairs(*(part[kept] for part in self))


def coloured(spectrum: Spectrum, power: float = _COLOUR) -> np.ndarray:
    """Coordinates whose mean squared length is 1."""
    spreads = (spectrum.spreads / spectrum.spreads[0]) ** power
    return spectrum.scores * (spreads / np.linalg.norm(spreads)).astype(F)


def is_thin(spectrum: Spectrum) -> bool:
    if len(spectrum.spreads) <= FEW_COLUMNS:
        return True
    points = coloured(spectrum._replace(scores=spectrum.scores[:: -(-len(spectrum.scores) // _PROBED)]))
    variances = points.var(0)
    if variances[:FEW_COLUMNS].sum() < _THIN * variances.sum():
        return False
    # In d dimensions, the logarithms of the distances to the nearest lie 1 / d below that of the last, on average.
    squares = np.log(Finder(thin=False).distances(points, points, 1 + _PROBED_NEIGHBOURS)[:, 1:] + 1e-30)
    return bool(np.median((squares[:, -1:] - squares[:, :-1]).mean(1)) / 2 >= 1 / _THIN_DIMENSIONS)


def evened(points: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Moves the points towards the unit sphere, in place, and the more so the more dimensions they fill."""
    dimensions = variances.sum() ** 2 / max(variances @ variances, 1e-300)
    squares = np.maximum(np.einsum("ij,ij->i", points, points), F(1e-20))
    points *= (squares ** F(-(dimensions**2) / (dimensions**2 + _MANY**2) / 2))[:, None]
    return points


@dataclass(frozen=True, eq=False)
class Frame:
    """Both sides' points. The axes on which the pairs agree most come first."""

    source: np.ndarray
    target: np.ndarray
    agreement: float
    """The correlation of the pairs once they are turned: 1 where they coincide."""

    @classmethod
    def fitted(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        pairs: Pairs,
        rank: int,
        rough: bool,
        shown: Positions,
        folds: np.ndarray | None = None,
    ) -> Frame:
        """It holds the items that are `shown`. With a fold for every source, each is turned by the others' pairs."""
        sources, rows = np.unique(pairs.sources, return_inverse=True)
        mass = csr_array(
            ((pairs.weights / pairs.weights.sum()).astype(F), (rows, pairs.targets)), (len(sources), len(y))
        )
        targets = np.unique(pairs.targets)
        own, other, (p, q) = x[sources], y[targets], (mass.sum(1), mass.sum(0)[targets])
        centres = p @ own, q @ other
        own, other, pulled = own - centres[0], other - centres[1], mass @ y - np.outer(p, centres[1])
        left, values, right = np.linalg.svd(matmul(own.T, pulled).astype(float), full_matrices=False)
        left, values, right = left[:, :rank].astype(F), values[:rank], right[:rank].T.astype(F)
        size = np.sqrt((p @ own**2).sum(dtype=float) * (q @ other**2).sum(dtype=float)) + 1e-30
        own, other = matmul(own, left), matmul(other, right)
        spreads = [np.sqrt(weights @ side**2, dtype=float) + 1e-12 for weights, side in ((p, own), (q, other))]
        # Each axis gets the same spread on both sides, times the root of its correlation.
        variances = (values + 1e-30) / (values + 1e-30).sum()
        agreement = float(values.sum() / size)
        if rough:
            variances *= (variances / (variances + _FADING * abs(1 - agreement) + 1e-12)) ** 2
            variances /= variances.sum()
        source, target = _turned(x, shown[0], centres[0], left), _turned(y, shown[1], centres[1], right)
        if folds is not None:
            _turn_by_the_others(source, folds[shown[0]], own, matmul(pulled, right), folds[sources])
        for side, spread in zip((source, target), spreads, strict=True):
            side *= (np.sqrt(variances) / spread).astype(F)
        return cls(evened(source, variances), evened(target, variances), agreement)


def _turned(points: np.ndarray, rows: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    out, shift = np.empty((len(rows), axes.shape[1]), F), centre @ axes

    def fill(some: slice) -> None:
        for start in range(some.start, some.stop, _HEIGHT):
            band = slice(start, min(start + _HEIGHT, some.stop))
            np.subtract(points[rows[band]] @ axes, shift, out=out[band])

    over_rows(fill, len(rows), len(rows) * axes.size / 16)
    return out


def _turn_by_the_others(
    points: np.ndarray, folds: np.ndarray, paired: np.ndarray, pulled: np.ndarray, paired_folds: np.ndarray
) -> None:
    whole = matmul(paired.T, pulled).astype(float)
    numbers = np.unique(paired_folds)

    def turn(some: slice) -> None:
        for fold in numbers[some]:
            own, rows = paired_folds == fold, folds == fold
            left, _, right = np.linalg.svd(whole - paired[own].T @ pulled[own])
            points[rows] = points[rows] @ (left @ right).astype(F)

    over_rows(turn, len(numbers), len(points) * whole.size / 8)


@dataclass(frozen=True)
class Finder:
    """Finds nearest neighbours in the way that suits the space and the device."""

    thin: bool
    gpu: bool = False

    def __call__(
        self, queries: np.ndarray, points: np.ndarray, count: int, prices: np.ndarray | None = None
    ) -> np.ndarray:
        if self.thin and len(queries) * len(points) > _WORTH_A_TREE:
            return nearest_by_tree(queries, points, count, _LEEWAY)
        return nearest(queries, points, count, prices=prices, gpu=self.gpu)

    def distances(self, queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
        """Squared, to the nearest points, the least first."""
        return np.sort(squared_distances(queries, points, self(queries, points, count)))

    def hub_prices(self, queries: np.ndarray, points: np.ndarray) -> np.ndarray | None:
        """Prices that keep the points which are close to many queries from being everyone's nearest."""
        some = queries[:: -(-len(queries) // _CROWD_SAMPLE)]
        return None if self.thin else -self.distances(points, some, _CROWD).mean(1) / 2
