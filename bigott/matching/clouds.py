"""Points with a covariance each, and the frame in which two such clouds lie on top of each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from bigott.kernels.ellipsoids import separate
from bigott.kernels.threads import over_rows

F = np.float32
_PAIRS_PER_DIMENSION = 20
"""With this many pairs for each dimension, clouds may be stretched onto each other as well as turned."""


@dataclass(frozen=True, eq=False)
class Cloud:
    points: np.ndarray
    spreads: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def some(self, items: np.ndarray) -> Cloud:
        return Cloud(self.points[items], self.spreads[items])

    def mapped(self, centre: np.ndarray, matrix: np.ndarray) -> Cloud:
        matrix = matrix.astype(F)
        return Cloud((self.points - centre.astype(F)) @ matrix, matrix.T @ (self.spreads @ matrix))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and the positions of the points that are nearest to each query."""
        leeway = 0.0 if self.points.shape[1] <= 4 or len(self) < 2000 else 0.5
        parts = over_rows(
            lambda rows: self._tree.query(queries[rows], range(1, count + 1), eps=leeway),
            len(queries),
            500 * len(queries),
        )
        distances, positions = map(np.concatenate, zip(*parts, strict=True))
        return distances, positions.astype(np.int32)

    def separations(self, other: Cloud, columns: np.ndarray, slack: float) -> np.ndarray:
        """Squared Mahalanobis distances from each point to its `columns` of the other cloud, and log determinants."""

        def part(rows: slice) -> np.ndarray:
            out = np.empty((2, *columns[rows].shape), F)
            separate(self.points[rows], self.spreads[rows], other.points, other.spreads, slack, columns[rows], out)
            return out

        return np.concatenate(over_rows(part, len(self), 10 * columns.size * self.points.shape[1]), axis=1)


def superpose(source: Cloud, target: Cloud, columns: np.ndarray, mass: np.ndarray) -> tuple[Cloud, Cloud]:
    """Both clouds in the frame that suits weighted pairs best, with a typical pair's covariance as its unit.

    Each cloud is brought to unit size and then only turned, so that neither can collapse onto a part of the other.
    """
    mass = (mass + 1e-9) / (mass + 1e-9).sum()
    weights = mass.sum(1), np.bincount(columns.ravel(), mass.ravel(), len(target))
    stretch = len(source) >= _PAIRS_PER_DIMENSION * max(cloud.points.shape[1] for cloud in (source, target))
    centres = weights[0] @ source.points, weights[1] @ target.points
    x, y = source.points - centres[0], target.points - centres[1]
    scatters = (x.T * weights[0]) @ x, (y.T * weights[1]) @ y
    bases = [_inverse_root(scatter) if stretch else np.eye(len(scatter)) for scatter in scatters]
    pulled = sum(mass[:, [c]] * y[columns[:, c]] for c in range(columns.shape[1]))
    left, _, right = np.linalg.svd(bases[0] @ x.T @ pulled @ bases[1], full_matrices=False)
    maps = [bases[0] @ left, bases[1] @ right.T]
    maps = [each / np.sqrt(np.trace(each.T @ own @ each) + 1e-12) for each, own in zip(maps, scatters, strict=True)]
    typical = (
        each.T @ np.tensordot(own.astype(F), cloud.spreads, 1) @ each
        for cloud, own, each in zip((source, target), weights, maps, strict=True)
    )
    unit = _inverse_root(np.add(*typical))
    return source.mapped(centres[0], maps[0] @ unit), target.mapped(centres[1], maps[1] @ unit)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors / np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-12))) @ vectors.T
