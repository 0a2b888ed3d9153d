"""One auction between cells, from prices that are nearly right."""

from typing import NamedTuple

import numpy as np

from bigott.kernels.auction import SLACK, Bidders, bid, mark_down
from bigott.kernels.boxes import room_to_search, set_bases
from bigott.kernels.claims import COLUMN, MASS, ROW, Book
from bigott.kernels.threads import check_stop
from bigott.plans.auctions.index import Index
from bigott.plans.ties import Entries

FALL = 4.0
"""The step falls by about this factor from one auction to the next, which halves the cells' radii."""
_WIDTH = 16
"""The columns on a row's list. From half to twice as many take about the same time."""
_WORK = 8
"""The tree's bounds are renewed after so many bids or opened nodes for each cell, beside which that takes no time."""
_LEAST_WORK, _MOST_WORK = 2**12, 2**22
"""The limits on either between two looks at Ctrl-C."""
_FEW = 32
"""So many unsold columns are marked down in about the time of a bid by each cell."""
_AMPLE = 10
"""An auction whose step is as great as the errors of its prices needs fewer rises than this for each cell."""


class NoSaleError(Exception):
    """Barred pairs leave some mass nowhere to go."""


class Market(NamedTuple):
    """The row after the tree's last fills columns, and the column after its last takes what rows keep."""

    tree: Index
    p: np.ndarray
    q: np.ndarray
    greatest_step: float


class Sale(NamedTuple):
    """With the market's last row and column."""

    flow: Entries
    prices: np.ndarray
    step: float
    """The greatest that was taken."""
    rises: float = 0.0
    """Of prices, for each cell."""


def auction(market: Market, prices: np.ndarray, step: float, patience: float) -> Sale:
    """After `patience` rises for each cell, the prices have turned out to be far off, and the step grows."""
    index, order = market.tree, np.append(market.tree.order, len(market.tree.order))
    index.charge(prices[:-1])
    found, keeping = index.search(_WIDTH, SLACK * step)[:2], prices[-1] if market.q[-1] else np.inf
    bidders = Bidders.of(index.source, index.barred, found, index.boxes.prices, keeping)
    book, step, rises = _bidding(market, bidders, Book.empty(market.p, market.q[order]), step, patience)
    held, prices = book.links[:, ROW] >= 0, np.empty(len(order))
    prices[order] = np.append(index.boxes.prices[: len(index.order)], bidders.keeping if market.q[-1] else 0.0)
    return Sale((book.links[held, ROW], order[book.links[held, COLUMN]], book.claims[held, MASS]), prices, step, rises)


def _bidding(market: Market, bidders: Bidders, book: Book, step: float, patience: float) -> tuple[Book, float, float]:
    boxes, cells, unmarked, risen = market.tree.boxes, len(market.p) + len(market.q), 0, 0.0
    most = tuple(min(max(_WORK * count, _LEAST_WORK), _MOST_WORK) for count in (cells, len(market.q)))
    while not book.closed:
        check_stop()
        book = book.with_room()
        bids, rises = bid(boxes, bidders, book, step, most, room_to_search())
        if bids < 0 or step > market.greatest_step:
            raise NoSaleError
        risen, unmarked = risen + rises / cells, unmarked - bids
        if risen > patience:
            step, patience = FALL * step, risen + _AMPLE
        if unmarked < 0 and 0 < len(unsold := book.unsold) <= _FEW:
            mark_down(boxes, bidders, unsold, book.levels[-1])
            unmarked = cells
        set_bases(boxes)
    return book, step, risen
