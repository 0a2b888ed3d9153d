"""Transport between points from coarse to fine: auctions with falling steps, between cells that shrink with them.

Taking a cell for its centre errs by about its radius times that of its image. Cells are split until that is no more
than the step, which the auction may be off by anyway. So outliers are soon on their own, a crowd stays one cell until
the step can tell its points apart, and each auction starts from prices that are within a few steps of right.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.cells import images
from bigott.plans.auctions.auction import Market, Sale, auction
from bigott.plans.auctions.cells import Cells
from bigott.plans.auctions.index import Index
from bigott.plans.ragged import row_numbers
from bigott.plans.ties import Entries

_FLATTEST = 0.25
"""An image counts as at least this wide beside its cell, part of which may be better off with another partner."""
_PATIENCE = 100.0
"""Rises of prices for each cell, after which an auction raises its step. Most take from a tenth to half as many."""
_HOPELESS = 2.0**20
"""A step of this many times the greatest cost would end any auction that can end."""

Masks = tuple[np.ndarray, np.ndarray]


class _Images(NamedTuple):
    """Where the mass of each cell goes to, or comes from."""

    centres: np.ndarray
    stretches: np.ndarray
    """How many times as wide as the cell its image is."""


class Terms(NamedTuple):
    """What is the same at every scale."""

    lacking: float
    kept: float
    """In a partial plan: the mass that the columns do not get, and the mass that the rows do not send."""
    barred: csr_array | None
    greatest: float
    """About the greatest cost."""


@dataclass(frozen=True, eq=False)
class Scale:
    source: Cells
    target: Cells
    sale: Sale
    terms: Terms
    patience: float = _PATIENCE

    @classmethod
    def coarsest(cls, source: Cells, target: Cells, moved: float | None, barred: csr_array | None) -> Scale:
        """Each side is one cell."""
        (x, (p,), (x_size,)), (y, (q,), (y_size,)) = source.summary, target.summary
        lacking, kept = (0.0, 0.0) if moved is None else (max(q - moved, 0.0), max(p - moved, 0.0))
        apart = float(((x - y) ** 2).sum())
        flow = np.array([0, 1, 0]), np.array([0, 0, 1]), np.array([p - kept, lacking, kept])
        terms = Terms(lacking, kept, barred, float(x_size + y_size) + apart or 1.0)
        return cls(source, target, Sale(flow, np.array([0.0, apart]), terms.greatest), terms)

    def finer(self, step: float, parted: Masks | None = None) -> Scale:
        """The next scale. The points of the masks `parted`, for each side, get cells of their own."""
        source, target = (self._split(side, step, parted and parted[side]) for side in (0, 1))
        (x, p, _), (y, q, _), terms = source.summary, target.summary, self.terms
        prices, anchors = self._prices_at(y, target.parents_in(self.target))
        index = Index(x, y, anchors, None if terms.barred is None else _between_points(terms.barred, source, target))
        market = Market(index, np.append(p, terms.lacking), np.append(q, terms.kept), _HOPELESS * terms.greatest)
        sale = auction(market, np.append(prices, self.sale.prices[-1]), step, self.patience)
        # An auction that had to go back to the last step was given too little time, and the series has to get on.
        stalled = sale.step > step and 2 * sale.step > self.sale.step
        return Scale(source, target, sale, terms, self.patience * (2 if stalled else 1))

    def _split(self, side: int, step: float, parted: np.ndarray | None) -> Cells:
        cells = (self.source, self.target)[side]
        limits = step / np.maximum(self._images[side].stretches, _FLATTEST)
        if parted is not None:
            limits[cells.homes[parted]] = -1.0
        return cells.split(limits)

    def point_prices(self) -> tuple[np.ndarray, np.ndarray]:
        """The price and the anchor of each target."""
        return self._prices_at(self.target.given, self.target.homes)

    def source_images(self) -> np.ndarray:
        """About where each source's mass goes."""
        return self._images[0].centres[self.source.homes]

    def _prices_at(self, points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For targets within these cells. Their curvature errs low, since too low a price is sooner set right."""
        centres, (anchors, stretches) = self.target.summary.centres[cells], (own[cells] for own in self._images[1])
        offsets, stretches = points - centres, np.minimum(stretches, 1.0)[:, None]
        slopes = 2 * (anchors - centres) + (stretches - 1) * offsets
        return self.sale.prices[cells] + np.einsum("ij,ij->i", slopes, offsets), anchors + stretches * offsets

    @cached_property
    def moved_cells(self) -> Entries:
        return _moved(self.sale.flow, len(self.source), len(self.target))

    @property
    def moved_points(self) -> Entries:
        return _moved(self.flow, len(self.source.order), len(self.target.order))

    @property
    def keeping(self) -> float:
        """What a row pays to keep its mass, which is infinite if none may."""
        return float(self.sale.prices[-1]) if self.terms.kept else np.inf

    @property
    def crowded(self) -> float:
        return max(self.source.crowded, self.target.crowded)

    @cached_property
    def flow(self) -> Entries:
        """Between points. The row after the last fills columns, and the column after the last takes what rows keep."""
        rows, lots, mass = self.source.dealt(self.sale.flow[0], self.sale.flow[2])
        columns, lots, mass = self.target.dealt(self.sale.flow[1][lots], mass)
        return rows[lots], columns, mass

    @cached_property
    def _images(self) -> list[_Images]:
        (rows, columns, mass), x, y, found = self.moved_cells, self.source.summary, self.target.summary, []
        for cells, partners, own, other in (rows, columns, x, y), (columns, rows, y, x):
            centres = own.centres.copy()
            spreads = images(cells, partners, mass, other.centres, (own.sizes, other.sizes), centres)
            found.append(_Images(centres, np.sqrt(spreads / np.where(own.sizes > 0, own.sizes, np.inf))))
        return found


def _moved(flow: Entries, n: int, m: int) -> Entries:
    rows, columns, mass = flow
    real = (rows < n) & (columns < m)
    return rows[real].astype(np.int64), columns[real].astype(np.int64), mass[real]


def _between_points(barred: csr_array, source: Cells, target: Cells) -> csr_array:
    """The barred pairs of cells, which are those of one point each."""
    rows, columns = source.homes[row_numbers(barred)], target.homes[barred.indices]
    single = (np.diff(source.bounds)[rows] == 1) & (np.diff(target.bounds)[columns] == 1)
    return csr_array((np.ones(single.sum()), (rows[single], columns[single])), shape=(len(source), len(target)))
