"""A nearly cheapest flow between points, and prices that prove how near it is.

At any prices v of the columns, no plan costs less than sum p[i] min_k (cost[i, k] + v[k]) - sum q[k] v[k]. A flow
exceeds that by its regret: what its rows pay, prices included, beyond their cheapest columns.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.pricing import paired_distances
from bigott.plans.auction import E
from bigott.plans.cells import Cells
from bigott.plans.frames import Frames
from bigott.plans.index import Index
from bigott.plans.ragged import entries_at
from bigott.plans.scales import Masks, Scale
from bigott.plans.ties import Entries, tie_orders

_FALL = E("F", 4.0)
"""The step falls by about this factor from one auction to the next, which halves the cells' radii."""
_REGRET = 1.5
"""The mean regret is seldom more than this many steps."""
_STRAY = 16
"""A row with a regret of this many steps is in a cell that the map tears, or has its cheapest column in one."""
_TRIES = 12
"""The most auctions after a proof has failed. Only rounding errors, as from very far outliers, outlast them."""
_BULK, _FAR = 0.99, 10
"""No pair counts for more than `_FAR` times this quantile of the costs, or outliers would excuse the other pairs."""
_SLIGHT = 1e-6
"""But the pairs together count for this share of their cost."""
_FINEST = 2.0**-100
"""A smaller share of the greatest cost is no step at all."""


class Prices(NamedTuple):
    """In the coordinates and the order that the points were given in."""

    columns: np.ndarray
    """Those that have room in a partial plan cost 0, and those without weight NaN."""
    keeping: float
    """What a row pays to keep its mass."""
    anchors: np.ndarray
    """For each column, where a row would find it the cheapest."""
    step: float


class Approach:
    """The marginals are `weights`; or at most those, if only the mass `moved` moves. Some mass has to."""

    def __init__(
        self,
        points: tuple[np.ndarray, np.ndarray],
        weights: tuple[np.ndarray, np.ndarray],
        moved: float | None,
        barred: csr_array | None,
        seed: int,
    ) -> None:
        self._target, orders = points[1], tie_orders(seed, (len(points[0]), len(points[1])))
        self._rows, self._columns = rows, columns = [
            order[own[order] > 0] for order, own in zip(orders, weights, strict=True)
        ]
        x, y = points[0][rows], points[1][columns]
        self._frames = Frames.between(x, y, balanced=moved is None)
        source, target = (
            Cells.of(self._frames.source.of(x), weights[0][rows]),
            Cells.of(self._frames.target.of(y), weights[1][columns]),
        )
        self._scale = Scale.coarsest(source, target, moved, None if barred is None else barred[rows][:, columns])

    def within(self, tolerance: float, crowded: float = -1.0) -> Approach:
        """Go on until the regret is likely to be within this share of the cost."""
        while True:
            scale = self._scale
            goal = max(tolerance * self._typical_cost() / _REGRET, _FINEST * scale.terms.greatest)
            if scale.sale.step > goal and not self._costs_nothing() and max(scale.source.crowded, scale.target.crowded) > crowded:
                self._scale = scale.finer(_next_step(scale.sale.step, goal))
            elif parted := self._misplaced():
                self._scale = scale.finer(scale.sale.step, parted)
            else:
                return self

    def proved_within(self, tolerance: float) -> float:
        """Go on until the regret is within this share of the cost. Returns the regret."""
        for _ in range(_TRIES):
            regret, cost, strays = self.within(tolerance)._regret()
            if regret <= tolerance * cost:
                return regret
            self._scale = self._scale.finer(self._scale.sale.step / 2, strays)
        return self.within(tolerance)._regret()[0]

    def flow(self) -> Entries:
        rows, columns, mass = self._moved()
        return self._rows[rows], self._columns[columns], mass

    def prices(self) -> Prices:
        scale, (prices, anchors) = self._scale, self._prices()
        columns, places = np.full(len(self._target), np.nan), self._target.astype(float)
        floor = prices.min() if scale.terms.lacking else 0.0
        columns[self._columns] = self._frames.old_prices(prices - floor, scale.target.given)
        places[self._columns] = self._frames.old_sources(anchors)
        return Prices(columns, scale.sale.prices[-1] - floor, places, scale.sale.step)

    def _prices(self) -> tuple[np.ndarray, np.ndarray]:
        return self._scale.prices_at(self._scale.target.given, self._scale.target.homes)

    def _moved(self) -> Entries:
        rows, columns, mass = self._scale.flow
        real = (rows < len(self._rows)) & (columns < len(self._columns))
        return rows[real], columns[real], mass[real]

    def _typical_cost(self) -> float:
        scale, (rows, columns, mass) = self._scale, self._scale.moved
        costs = self._frames.centred_costs(scale.source.summary.centres[rows], scale.target.summary.centres[columns])
        most = _FAR * np.quantile(costs, _BULK, weights=mass, method="inverted_cdf")
        return max(mass @ np.minimum(costs, most), _SLIGHT * mass @ costs) / scale.sale.flow[2].sum()

    def _costs_nothing(self) -> bool:
        scale = self._scale
        return not (scale.source.summary.sizes.any() or scale.target.summary.sizes.any() or self._typical_cost())

    def _misplaced(self) -> Masks | None:
        """If the flow takes barred pairs, as it can within cells: the points that have any."""
        barred = self._scale.terms.barred
        if barred is None or not entries_at(barred, *self._moved()[:2]).any():
            return None
        return np.diff(barred.indptr) > 0, np.bincount(barred.indices, minlength=barred.shape[1]) > 0

    def _regret(self) -> tuple[float, float, Masks]:
        """Also the flow's cost, without the offset between the sides, and the points that stray."""
        scale, (prices, anchors), (rows, columns, mass) = self._scale, self._prices(), self._scale.flow
        x, y, order, barred = scale.source.given, scale.target.given, scale.source.order, scale.terms.barred
        keeping, slack = scale.sale.prices[-1] if scale.terms.kept else np.inf, scale.sale.step / _STRAY
        index = Index(scale.source.points, y, anchors, None if barred is None else barred[order])
        index.charge(prices)
        totals, cheapest, _ = index.search(1, slack)
        least, favourites = np.full(len(x) + 1, prices.min()), np.zeros(len(x) + 1, int)
        least[order], favourites[order] = np.minimum(totals[:, 0] - slack, keeping), index.order[cheapest[:, 0]]
        regrets, real = np.append(prices, keeping)[columns] - least[rows], (rows < len(x)) & (columns < len(y))
        regrets[real] += paired_distances(x, y, np.ones(x.shape[1]), rows[real], columns[real], True)
        cost = mass[real] @ self._frames.centred_costs(x[rows[real]], y[columns[real]])
        strays, astray = (np.zeros(len(x) + 1, bool), np.zeros(len(y) + 1, bool)), regrets > _STRAY * scale.sale.step
        lures = np.bincount(favourites[rows[astray]], minlength=len(y) + 1)
        alone = astray & (lures[favourites[rows]] <= E("LU", 4))
        strays[0][rows[alone]] = strays[1][columns[alone]] = strays[1][lures > 0] = True
        if E("V", 0):
            print(
                "regret/step",
                mass @ regrets / mass.sum() / scale.sale.step,
                "strays",
                astray.sum(),
                mass[astray] @ regrets[astray] / (mass @ regrets),
            )
        return float(mass @ np.maximum(regrets, 0.0)), float(cost), (strays[0][:-1], strays[1][:-1])


def _next_step(step: float, goal: float) -> float:
    """The first of equal falls that end just below the goal, which moves a little as the cells shrink."""
    whole = step / (0.9 * goal)
    return step / whole ** (1 / max(1, round(math.log(whole, _FALL))))
