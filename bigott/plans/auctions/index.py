"""Each source's cheapest targets at given prices, without a look at every pair."""

import math

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.boxes import (
    FAN,
    FIELDS,
    LEAF,
    Barred,
    Boxes,
    Effort,
    fit_shapes,
    room_to_search,
    search_rows,
    set_bases,
)
from bigott.kernels.simplex import Prices
from bigott.kernels.threads import over_rows
from bigott.plans.auctions.cells import Cells

_SEARCH = 4000
"""About how many array entries a search reads for each axis."""
_PROBES, _PROBED = 64, 12
"""A tree is tried with this many searches, each for this many columns."""
_BRIEF = 24
"""The nodes that a search opens at most, where it need not find the very best."""
_MOST_OPENED = 0.1
"""A matrix product prices all columns in the time that a tree takes for this share of them."""
_ALWAYS_OPENED = 170
"""The points in the leaves about a query, which any search opens, and which say nothing of the dimension."""


class Index:
    """A tree on the targets. Its columns are those in its own `order`."""

    def __init__(
        self, source: np.ndarray, target: np.ndarray, anchors: np.ndarray, barred: csr_array | None, weight: float = 1.0
    ) -> None:
        """A source near a target's anchor would find that target the cheapest. That affects only the speed."""
        cells = Cells.of(target, np.empty(0))
        # In two steps, of which the second has work for several threads.
        for least in max(len(target) // FAN, LEAF), LEAF:
            cells = cells.split(-1.0, least)
        self.source, self.order = np.ascontiguousarray(source, float), cells.order
        self.boxes = _boxes(cells.points, anchors[cells.order], weight)
        barred = csr_array((len(source), len(target))) if barred is None else barred[:, self.order].sorted_indices()
        self.barred = Barred(barred.indptr.astype(np.int64), barred.indices.astype(np.int32))

    def charge(self, prices: np.ndarray, fine: np.ndarray | None = None) -> None:
        """Set the prices, which come in the targets' order."""
        self.boxes.prices[: len(prices)] = prices[self.order]
        self.boxes.fine[: len(prices)] = 0.0 if fine is None else fine[self.order]
        set_bases(self.boxes)

    def search(
        self, width: int, slack: float = 0.0, own: np.ndarray | None = None, most: float = math.inf
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Each row's least totals, their columns or -1, and the number of nodes that were opened.

        A total is a cost, a price, and the row's `own` price. None is left out that beats the last by over `slack`,
        unless the search had opened the `most` nodes.
        """
        n, own = len(self.source), np.zeros(len(self.source)) if own is None else own
        totals, columns = np.empty((n, width)), np.empty((n, width), np.int32)

        asked = own, self.barred, Effort(slack, float(most))

        def fill(rows: slice) -> int:
            some = rows.start, rows.stop
            return search_rows(self.boxes, self.source, some, *asked, totals, columns, room_to_search())

        return totals, columns, sum(over_rows(fill, n, _SEARCH * self.source.size))

    def cheapest(self, own: np.ndarray, prices: Prices, width: int) -> np.ndarray:
        """Each row's cheapest targets, padded with -1."""
        self.charge(*prices)
        return self.targets(self.search(width, own=own)[1])

    def targets(self, columns: np.ndarray) -> np.ndarray:
        return np.append(self.order, -1).astype(np.int32)[columns]


def prunes(points: np.ndarray) -> bool:
    """Whether a tree finds these points' neighbours sooner than a matrix product, as it does in few true dimensions."""
    index = Index(points[:: math.ceil(len(points) / _PROBES)], points, points, None)
    index.charge(np.zeros(len(points)))
    # Repeated points tie, and a tie need not be looked into.
    slack = np.finfo(float).eps ** 0.75 * float(np.median(abs(points - points[0]))) ** 2
    opened = index.search(_PROBED, slack=slack)[2]
    return opened * LEAF <= (_MOST_OPENED * len(points) + _ALWAYS_OPENED) * len(index.source)


def great_products(
    left: np.ndarray, right: np.ndarray, bias: np.ndarray, partners: np.ndarray, width: int
) -> np.ndarray:
    """For each row of left @ right.T + bias, columns that are among its greatest, padded with -1.

    The search is cut short, so it takes linear time in any number of dimensions. `partners` are the anchors.
    """
    if not width:
        return np.empty((len(left), 0), np.int32)
    index = Index(left, right, partners.astype(float), None, 0.5)
    index.charge(-bias - 0.5 * np.square(right, dtype=float).sum(1))
    return index.targets(index.search(width, most=_BRIEF)[1])


def _boxes(points: np.ndarray, anchors: np.ndarray, weight: float) -> Boxes:
    (m, width), tiers = points.shape, [math.ceil(len(points) / LEAF)]
    while tiers[-1] > FAN:
        tiers.append(math.ceil(tiers[-1] / FAN))
    firsts = np.cumsum([0, *(math.ceil(nodes / FAN) for nodes in tiers)])
    shapes = np.zeros((firsts[-1], width, FIELDS))
    children, parents = np.full(FAN * len(shapes), -1), np.full(len(shapes), -1)
    for tier, count in enumerate(tiers):
        fit_shapes(points, anchors, LEAF * FAN**tier, shapes[firsts[tier] :])
        if tier:
            nodes, groups = FAN * firsts[tier] + np.arange(count), firsts[tier - 1] + np.arange(count)
            children[nodes], parents[groups] = groups, nodes
    padded = np.pad(points, ((0, LEAF * tiers[0] - m), (0, 0)), "edge")
    leaves = np.ascontiguousarray(padded.reshape(-1, LEAF, width).transpose(0, 2, 1))
    prices = np.full(len(padded), np.inf)
    return Boxes(leaves, shapes, np.empty(len(children)), children, parents, prices, np.zeros(len(prices)), weight)
