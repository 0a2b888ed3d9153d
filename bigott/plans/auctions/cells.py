"""Points in cells, which stand for them in a coarser problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bigott.kernels.cells import deal, describe, split
from bigott.kernels.threads import over_rows
from bigott.plans.polytope import DUST

_SPLITTING = 100
"""About how often a coordinate is read while its cell is split to the end."""


class Summary(NamedTuple):
    centres: np.ndarray
    masses: np.ndarray
    sizes: np.ndarray
    """The squared radius of each cell's box."""


@dataclass(frozen=True, eq=False)
class Cells:
    points: np.ndarray
    """Cell by cell."""
    order: np.ndarray
    """The number that each of them was given with."""
    bounds: np.ndarray
    weights: np.ndarray
    """By the points' own numbers."""

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray) -> Cells:
        """One cell for all."""
        return cls(np.ascontiguousarray(points, float), np.arange(len(points)), np.array([0, len(points)]), weights)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def summary(self) -> Summary:
        return Summary(*describe(self.points, self.weights[self.order], self.bounds))

    @cached_property
    def crowded(self) -> float:
        """The share of the points whose cell has another point in another place."""
        return float(np.diff(self.bounds)[self.summary.sizes > 0].sum() / len(self.order))

    @property
    def places(self) -> int:
        """How many distinct points there are, as seen along a direction that no grid lines up with."""
        return len(np.unique(self.points @ np.cos(np.arange(self.points.shape[1]))))

    @property
    def homes(self) -> np.ndarray:
        """The cell of each point, by its own number."""
        homes = np.empty(len(self.order), np.int64)
        homes[self.order] = np.arange(len(self)).repeat(np.diff(self.bounds))
        return homes

    @property
    def given(self) -> np.ndarray:
        """The points, by their own numbers."""
        points = np.empty_like(self.points)
        points[self.order] = self.points
        return points

    def split(self, limits: np.ndarray | float, least: int = 1) -> Cells:
        """Halve each cell until its parts have `least` points, or a size within its limit."""
        points, order, limits = self.points.copy(), self.order.copy(), np.full(len(self), limits, float)
        starts = np.append(np.zeros(len(points), bool), True)

        def halve(some: slice) -> None:
            split(points, order, self.bounds[some.start :], limits[some], least, starts)

        over_rows(halve, len(self), _SPLITTING * points.size)
        return Cells(points, order, np.flatnonzero(starts), self.weights)

    def parents_in(self, coarser: Cells) -> np.ndarray:
        return np.searchsorted(coarser.bounds, self.bounds[:-1], side="right") - 1

    def dealt(self, cells: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Share lots of mass among the points of their cells. Gives each piece's point, lot and mass.

        The cell after the last stands for no point, and its pieces get the number after the last point's.
        """
        lots, weights = np.argsort(cells, kind="stable"), np.append(self.weights[self.order], 0.0)
        bounds = np.append(self.bounds, len(weights))
        places, pieces, mass = deal(weights, bounds, cells[lots].astype(np.int64), mass[lots], DUST / 10)
        return np.append(self.order, len(self.order))[places], lots[pieces], mass
