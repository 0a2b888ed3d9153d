"""A proof of how near a flow between points is to the cheapest.

At any prices v of the columns, no plan costs less than sum p[i] min_k (cost[i, k] + v[k]) - sum q[k] v[k]. A flow
exceeds that by its regret: what its rows pay, prices included, beyond what they would for their cheapest columns.
"""

from typing import NamedTuple

import numpy as np

from bigott.kernels.pricing import paired_distances
from bigott.plans.auctions.index import Index
from bigott.plans.auctions.scales import Masks, Scale

_SLACK = 1 / 16
"""Every row is charged this share of a step, within which the tree need not look for a cheaper column."""
_ASTRAY = 16
"""A regret of this many steps comes from a cell that the map tears: the row's own, or that of its cheapest column."""
_LURED = 4
"""If more of such rows than this want one column, its price is to blame."""


class Regret(NamedTuple):
    total: float
    strays: Masks
    """The points of each side that their cells stand for badly."""


def regret_of(scale: Scale) -> Regret:
    """Of the flow between the points, at the prices that their cells give them."""
    (x, y), (rows, columns, mass) = (scale.source.given, scale.target.given), scale.flow
    prices, anchors = scale.point_prices()
    least, favourites = least_totals(scale, prices, anchors)
    prices = np.append(prices, scale.keeping)
    regrets, real = prices[columns] - least[rows], (rows < len(x)) & (columns < len(y))
    regrets[real] += paired_distances(x, y, np.ones(x.shape[1]), rows[real], columns[real], True)
    astray = regrets > _ASTRAY * scale.sale.step
    lured = np.bincount(favourites[rows[astray]], minlength=len(prices))
    alone = astray & (lured[favourites[rows]] <= _LURED)
    sources, targets = np.zeros(len(least), bool), lured > 0
    sources[rows[alone]] = targets[columns[alone]] = True
    return Regret(float(mass @ np.maximum(regrets, 0.0)), (sources[:-1], targets[:-1]))


def least_totals(scale: Scale, prices: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each source, and then the row that fills columns: a bound on its least total, and its cheapest target."""
    order, barred, slack = scale.source.order, scale.terms.barred, _SLACK * scale.sale.step
    # Rows come cell by cell, so that each finds the nodes that it needs in the cache.
    index = Index(scale.source.points, scale.target.given, anchors, None if barred is None else barred[order])
    index.charge(prices)
    totals, columns, _ = index.search(1, slack)
    least, favourites = np.full(len(order) + 1, prices.min()), np.full(len(order) + 1, prices.argmin())
    least[order], favourites[order] = np.minimum(totals[:, 0] - slack, scale.keeping), index.order[columns[:, 0]]
    return least, favourites
