"""Bertsekas's auction between points with any weights.

A row with mass left claims room in its cheapest column, and bids the price at which its next best would be cheaper by
one step. A column that overflows sends back the lowest bids, and a full one costs the lowest bid that it keeps. So no
row holds a column that is dearer than its cheapest by much more than a step.

Bids only raise prices. A row therefore keeps a list of columns, and goes back to the tree only when all of them cost
more than the last one did when the list was made.

In a partial plan, one more column takes what the rows keep, and one more row fills what the columns lack.
"""

from typing import NamedTuple

import numpy as np

from bigott.kernels.boxes import LEAF, Barred, Boxes, Effort, Room, search
from bigott.kernels.claims import Book, next_bidder, place
from bigott.kernels.compiler import bare_strict_kernel, inline, strict_kernel

SLACK = 0.5
"""The tree need not find a column that is cheaper by less than this share of a step, so that ties cost no time."""
_STALE = 2.0
"""A list is kept until it may be off by this many steps. Prices rise together, so it seldom is off at all."""
_REACH = 8.0
"""A row's first bid exceeds the price by at most this many steps, and the limit doubles whenever it holds a bid back.

An outlier would bid millions of steps. If it then left that column, all other prices would have to catch up.
"""
_RESOLUTION = 2.0**-46
"""A step is at least this share of the total that it is added to."""


class Bidders(NamedTuple):
    points: np.ndarray
    barred: Barred
    columns: np.ndarray
    costs: np.ndarray
    """Each row's list. A place without a column has an infinite cost."""
    limits: np.ndarray
    """What each row's last column cost with its price, when the list was made."""
    reaches: np.ndarray
    keeping: np.ndarray
    """The price of the column that takes what rows keep, which is infinite if there is none."""
    cursor: np.ndarray
    """Where the row that fills columns goes on."""

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        barred: Barred,
        found: tuple[np.ndarray, np.ndarray],
        prices: np.ndarray,
        keeping: float,
    ) -> Bidders:
        """From the totals and columns that a search found at these prices, whose arrays it takes over."""
        (totals, columns), n = found, len(points)
        own = np.empty(n), np.full(n, _REACH), np.array([keeping]), np.array([len(prices)])
        bidders = cls(points, barred, columns, totals, *own)
        _keep_lists(bidders, prices)
        return bidders


@bare_strict_kernel
def bid(
    boxes: Boxes, bidders: Bidders, book: Book, step: float, most: tuple[int, int], room: Room
) -> tuple[int, float]:
    """Go on until the book is closed or full, or the `most` bids were made or nodes opened.

    Returns the number of bids, or -1 if a row has no column; and the rises of prices, each counted up to one step.
    """
    n, m, bids, opened, rises = len(book.p) - 1, len(book.q) - 1, 0, 0, 0.0
    effort = Effort(SLACK * step, np.inf)
    while bids < most[0] and opened < most[1]:
        i = next_bidder(book)
        if i < 0:
            break
        if i == n:
            k = _next_cheap(boxes.prices[:m], book.levels, bidders.cursor, step)
            cost, offer = 0.0, book.levels[n]
        else:
            first, second, best = _two_best(bidders, i, boxes.prices)
            if min(first, bidders.keeping[0]) > bidders.limits[i] + _STALE * step:
                totals = bidders.costs[i]
                opened += search(
                    boxes, bidders.points, i, 0.0, bidders.barred, effort, totals, bidders.columns[i], room
                )
                first, second, best = totals[0], totals[1], 0
                _keep_list(bidders, i, boxes.prices)
            k, cost = int(bidders.columns[i, best]), bidders.costs[i, best]
            if bidders.keeping[0] < first:
                k, cost, first, second = m, 0.0, bidders.keeping[0], first
            else:
                second = min(second, bidders.keeping[0])
            if first == np.inf:
                return -1, rises
            offer = _offer(bidders, book.levels, i, first, second, cost, step)
        prices, at = (boxes.prices, k) if k < m else (bidders.keeping, 0)
        price = max(prices[at], place(book, i, k, cost, offer, max(step, _RESOLUTION * abs(offer))))
        prices[at], rises, bids = price, rises + min((price - prices[at]) / step, 1.0), bids + 1
    return bids, rises


@strict_kernel
def mark_down(boxes: Boxes, bidders: Bidders, unsold: np.ndarray, floor: float) -> None:
    """Lower the prices of some columns that have room, each until some row likes it as well as its best.

    Otherwise the last rows could reach an overpriced column only by raising all other prices, step by step.
    """
    wanted, prices = np.full(len(unsold), floor), boxes.prices
    for i in range(len(bidders.points)):
        best = min(_two_best(bidders, i, prices)[0], bidders.keeping[0])
        for at, k in enumerate(unsold):
            wanted[at] = max(wanted[at], best - _cost(boxes.leaves, bidders.points, i, k))
    for at, k in enumerate(unsold):
        prices[k] = min(prices[k], wanted[at])
    for i in range(len(bidders.points)):
        for k in unsold:
            bidders.limits[i] = min(bidders.limits[i], _cost(boxes.leaves, bidders.points, i, k) + prices[k])


@inline
def _cost(leaves: np.ndarray, points: np.ndarray, i: int, k: int) -> float:
    cost = 0.0
    for axis in range(points.shape[1]):
        cost += (points[i, axis] - leaves[k // LEAF, axis, k % LEAF]) ** 2
    return cost


@inline
def _two_best(bidders: Bidders, i: int, prices: np.ndarray) -> tuple[float, float, int]:
    """The two least totals on a row's list, and the place of the first."""
    first, second, best, row = np.inf, np.inf, 0, np.uint64(i)
    for slot in range(bidders.columns.shape[1]):
        total = bidders.costs[row, slot] + prices[np.uint32(bidders.columns[row, slot])]
        second = min(second, max(first, total))
        best = slot if total < first else best
        first = min(first, total)
    return first, second, best


@inline
def _offer(
    bidders: Bidders, levels: np.ndarray, i: int, first: float, second: float, cost: float, step: float
) -> float:
    """A row's bid for the column with the total `first`. Also raises the row's level."""
    rise, second = max(step, _RESOLUTION * (abs(first) + cost)), min(second, bidders.limits[i] + _STALE * step)
    if second > first + bidders.reaches[i] * rise:
        second = first + bidders.reaches[i] * rise
        bidders.reaches[i] = min(2 * bidders.reaches[i], 1 / _RESOLUTION)
    levels[i] = first + rise
    return second - cost + rise


@inline
def _next_cheap(prices: np.ndarray, levels: np.ndarray, cursor: np.ndarray, step: float) -> int:
    """The last row goes round the columns that are below its level, which it raises after each round."""
    while True:
        if cursor[0] >= len(prices):
            least = np.inf
            for k in range(len(prices)):
                least = min(least, prices[k])
            levels[-1], cursor[0] = least + max(step, _RESOLUTION * abs(least)), 0
        cursor[0] += 1
        if prices[cursor[0] - 1] < levels[-1]:
            return cursor[0] - 1


@inline
def _keep_list(bidders: Bidders, i: int, prices: np.ndarray) -> None:
    """Turn the totals that a search left in a row's list into costs."""
    bidders.limits[i] = bidders.costs[i, -1]
    for slot in range(bidders.costs.shape[1]):
        bidders.columns[i, slot] = max(bidders.columns[i, slot], 0)
        bidders.costs[i, slot] -= prices[bidders.columns[i, slot]]


@bare_strict_kernel
def _keep_lists(bidders: Bidders, prices: np.ndarray) -> None:
    for i in range(len(bidders.limits)):
        _keep_list(bidders, i, prices)
