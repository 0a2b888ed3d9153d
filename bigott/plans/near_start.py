"""What the exact search gains where its costs are squared distances between points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bigott.kernels.simplex import CLOSED
from bigott.plans.auctions.approach import Approach
from bigott.plans.auctions.index import Index, prunes
from bigott.plans.exact import ExactCosts, Pairs, SquaredDistances
from bigott.plans.ties import Entries, paired_off, tie_orders

_CROWDED = 0.2
"""Once only this share of the points have others in their cells, pivots reach the optimum sooner than auctions do."""
_NEAR = 1e-7
"""So they do from within this share of the least cost, however closely the points crowd."""
_TINY, _HUGE = 1e-60, 1e60
"""Within these sizes, the squares of squares of coordinates stay in the range of float64."""


class Near(NamedTuple):
    """A start for the simplex."""

    pairs: Pairs
    duals: np.ndarray
    """Of the rows, of the columns, and in a partial plan of the column that takes what rows keep."""
    error: float
    """By about how much those are off."""


def suits_a_tree(points: SquaredDistances) -> bool:
    return all(np.ptp(side) > _TINY and abs(side).max() < _HUGE for side in points[:2]) and prunes(points.target)


def flow_on_a_line(points: SquaredDistances, weights: tuple[np.ndarray, np.ndarray], seed: int) -> Entries:
    """The cheapest balanced flow in one dimension pairs the points off in their order."""
    orders = tie_orders(seed, (len(points.source), len(points.target)))
    sides = zip(orders, (points.source, points.target), strict=True)
    rows, columns = (order[side[order, 0].argsort(kind="stable")] for order, side in sides)
    return paired_off(*weights, (rows, columns))


def near_start(
    costs: ExactCosts, points: SquaredDistances, approach: Approach, partial: bool
) -> tuple[ExactCosts, Near]:
    """The same costs with a tree for their shortlists, and a start."""
    approach.refine(_NEAR, _CROWDED)
    guess = approach.guess()
    prices = np.nan_to_num(points.weight * guess.prices, nan=CLOSED)
    keeping = min(points.weight * guess.keeping, CLOSED)
    index = Index(points.source, points.target, guess.anchors, costs.entries, points.weight)
    index.charge(prices)
    least = np.minimum(index.search(1)[0][:, 0], keeping)
    near = Near(approach.flow()[:2], np.concatenate([-least, prices, [keeping] * partial]), points.weight * guess.step)
    return replace(costs, index=index), near
