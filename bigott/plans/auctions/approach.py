"""A nearly cheapest flow between points: finer and finer scales, until one is near enough."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.plans.auctions.auction import FALL
from bigott.plans.auctions.cells import Cells
from bigott.plans.auctions.regret import least_totals, regret_of
from bigott.plans.auctions.scales import Masks, Scale
from bigott.plans.auctions.stretches import Stretches
from bigott.plans.ragged import entries_at
from bigott.plans.ties import Entries, tie_orders

_REGRET = 1.5
"""The mean regret is seldom more than this many steps. The flow's true excess is about half of that."""
_TRIES = 12
"""The most auctions after a proof has failed. Only rounding errors outlast them."""
_BULK, _FAR = 0.99, 10
"""No pair counts for more than `_FAR` times this quantile of the costs, or outliers would excuse the other pairs."""
_SLIGHT = 1e-9
"""But outliers and an offset between the sides count for this share, since they take digits from the prices."""
_FINEST = 2.0**-100
"""A smaller share of the greatest cost is no step at all."""
_UNCONTESTED, _LEAP = 1.0, FALL**4
"""After an auction between points with no more rises for each than this, the step falls by more."""
_MARGIN = 0.9
"""The last step is this share of its goal, which moves a little as the cells shrink."""


class Guess(NamedTuple):
    """Prices that are nearly right, in the coordinates and the order that the points were given in."""

    prices: np.ndarray
    """In a partial plan the least is 0. A column without weight has NaN."""
    keeping: float
    """What a row pays to keep its mass, which is infinite if none may."""
    anchors: np.ndarray
    """For each column, where a row would find it the cheapest."""
    step: float


class Approach:
    """The marginals are `weights`; or at most those, if only the mass `moved` moves. Some mass has to.

    Its methods raise `NoSaleError` if `barred` pairs leave no flow.
    """

    def __init__(
        self,
        points: tuple[np.ndarray, np.ndarray],
        weights: tuple[np.ndarray, np.ndarray],
        moved: float | None,
        barred: csr_array | None,
        seed: int,
    ) -> None:
        orders = tie_orders(seed, (len(points[0]), len(points[1])))
        rows, columns = (order[own[order] > 0] for order, own in zip(orders, weights, strict=True))
        self._points, self._rows, self._columns, self._partial = points, rows, columns, moved is not None
        x, y = points[0][rows], points[1][columns]
        self._stretches = Stretches.between(x, y, self._partial)
        source = Cells.of(self._stretches.source.of(x), weights[0][rows])
        target = Cells.of(self._stretches.target.of(y), weights[1][columns])
        barred = None if barred is None else barred[rows][:, columns]
        # A row bids for one column at a time, so the side with more places bids.
        self._turned = source.places < target.places
        if self._turned:
            source, target, barred = target, source, None if barred is None else barred.T.tocsr()
        self._scale = Scale.coarsest(source, target, moved, barred)

    def refine(self, tolerance: float, crowded: float | None = None) -> None:
        """Go on until the regret is likely to be within this share of the cost, or of what a plan can change of it.

        Or else until no more than the share `crowded` of each side's points have others in their cells.
        """
        while True:
            scale, typical = self._scale, self._typical_cost()
            goal = max(tolerance * typical / _REGRET, _FINEST * scale.terms.greatest)
            parted = scale.crowded <= crowded if crowded is not None else not (scale.crowded or typical)
            if scale.sale.step > goal and not parted:
                self._scale = scale.finer(_next_step(scale, goal))
            elif misplaced := self._misplaced():
                self._scale = scale.finer(scale.sale.step, misplaced)
            else:
                return

    def prove(self, tolerance: float) -> float:
        """Go on until the cost is within this share of the least. Returns the most by which it can exceed that."""
        for tries in range(_TRIES, -1, -1):
            self.refine(tolerance)
            (regret, strays), (rows, columns, mass) = regret_of(self._scale), self.flow()
            cost = float(mass @ np.square(self._points[0][rows] - self._points[1][columns]).sum(1))
            gap = min(regret, cost)
            if gap <= tolerance * (cost - gap) or not tries:
                break
            self._scale = self._scale.finer(self._scale.sale.step / 2, strays)
        return gap

    def flow(self) -> Entries:
        rows, columns, mass = self._scale.moved_points
        rows, columns = self._as_given(rows, columns)
        return self._rows[rows], self._columns[columns], mass

    def guess(self) -> Guess:
        scale, (found, places) = self._scale, self._scale.point_prices()
        keeping, target = scale.keeping, self._as_given(scale.source, scale.target)[1]
        if self._turned:
            least, places = least_totals(scale, found, places)[0], scale.source_images()
            found, keeping = -least[:-1], -least[-1] if scale.terms.lacking else np.inf
        prices, anchors = np.full(len(self._points[1]), np.nan), self._points[1].astype(float)
        floor = found.min() if self._partial else 0.0
        prices[self._columns] = self._stretches.old_prices(found - floor, target.given)
        anchors[self._columns] = self._stretches.old_sources(places)
        return Guess(prices, keeping - floor, anchors, scale.sale.step)

    def _as_given[T](self, bidding: T, sold: T) -> tuple[T, T]:
        """The source's and the target's."""
        return (sold, bidding) if self._turned else (bidding, sold)

    def _typical_cost(self) -> float:
        """For each unit of mass, from the centres of the cells."""
        scale, (rows, columns, mass) = self._scale, self._scale.moved_cells
        ends = self._as_given(scale.source.summary.centres[rows], scale.target.summary.centres[columns])
        whole, centred = self._stretches.old_costs(*ends)
        bulk = min(mass @ _without_outliers(costs, mass) for costs in (whole, centred))
        return float(max(bulk, _SLIGHT * mass @ whole) / scale.sale.flow[2].sum())

    def _misplaced(self) -> Masks | None:
        """If the flow takes barred pairs, as it can within cells: the points that have any."""
        barred = self._scale.terms.barred
        if barred is None or not entries_at(barred, *self._scale.moved_points[:2]).any():
            return None
        return np.diff(barred.indptr) > 0, np.bincount(barred.indices, minlength=barred.shape[1]) > 0


def _without_outliers(costs: np.ndarray, mass: np.ndarray) -> np.ndarray:
    return np.minimum(costs, _FAR * np.quantile(costs, _BULK, weights=mass, method="inverted_cdf"))


def _next_step(scale: Scale, goal: float) -> float:
    """The first of equal falls that end at the goal."""
    fall = _LEAP if scale.sale.rises <= _UNCONTESTED and not scale.crowded else FALL
    whole = scale.sale.step / (_MARGIN * goal)
    return scale.sale.step / whole ** (1 / max(1, round(math.log(whole, fall))))
