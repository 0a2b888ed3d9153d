"""One auction between cells, from prices that are nearly right."""

import os
import time
from typing import NamedTuple

import numpy as np

from bigott.kernels.auction import COLUMN, MASS, ROW, Book, Lists, bid, lists_of, mark_down
from bigott.kernels.boxes import LEAF, set_bases
from bigott.kernels.threads import check_stop
from bigott.plans.index import Index
from bigott.plans.ties import Entries

E = lambda name, value: type(value)(os.environ.get(name, value))
_WIDTH = E("K", 16)
"""The columns on a row's list. From half to twice as many take about the same time."""
_SLACK = E("SL", 2.0)
"""A list is kept until it may be off by this many steps. Prices rise together, so it seldom is off at all."""
_BIDS, _OPENED = 4, E("OP", 8)
"""The tree's bounds are renewed after so many bids or opened nodes for each cell, beside which that takes no time."""
_LEAST_WORK, _MOST_WORK = 2**12, 2**22
"""The limits on both between two looks at Ctrl-C."""
_FEW = 32
"""So many unsold columns are marked down in the time of the bids between two renewals."""


class NoSaleError(Exception):
    """Barred pairs leave some mass nowhere to go."""


class Market(NamedTuple):
    """The row after the index's last fills columns, and the column after its last takes what rows keep."""

    index: Index
    p: np.ndarray
    q: np.ndarray
    greatest_step: float


class Sale(NamedTuple):
    """With the market's last row and column."""

    flow: Entries
    prices: np.ndarray
    step: float
    """The greatest that was taken."""


def auction(market: Market, prices: np.ndarray, step: float, patience: float) -> Sale:
    """After `patience` bids for each cell, the prices have turned out to be far off, and the step keeps doubling."""
    t0 = time.process_time()
    index, boxes, cells = market.index, market.index.boxes, len(market.p) + len(market.q)
    index.charge(prices[:-1])
    totals, columns, op = index.search(_WIDTH, step / 2)
    t1 = time.process_time()
    lists, order = lists_of(totals, columns, boxes.prices), np.append(index.order, len(index.order))
    book, made, allowed, marked = Book.empty(market.p, market.q[order], prices[-1]), 0, patience * cells, 0
    most = tuple(min(max(work, _LEAST_WORK), _MOST_WORK) for work in (_BIDS * cells, _OPENED * len(order)))
    tot, s0, n = np.zeros(4), step, len(market.p)
    while not book.closed:
        check_stop()
        book = book.with_room()
        r = bid(boxes, index.source, index.barred, lists, book, step, _SLACK * step, most)
        tot += r
        bids = r[0]
        if bids < 0 or step > market.greatest_step:
            raise NoSaleError
        made += bids
        if tot[3] > allowed:
            step, allowed = 4 * step, tot[3] + 10 * cells
        if made > marked and 0 < len(unsold := book.unsold) <= _FEW:
            mark_down(index.source, boxes.leaves[unsold // LEAF, :, unsold % LEAF], unsold, lists, book, boxes.prices)
            marked = made + cells
        set_bases(boxes)
    held, prices = book.links[:, ROW] >= 0, np.empty(len(order))
    prices[order] = np.append(boxes.prices[: len(index.order)], book.keeping if market.q[-1] else 0.0)
    if cells > E("V", 10**9):
        print(
            f"{n}x{len(order)} step {s0:.2g} x{step / s0:.0f} list {t1 - t0:.2f} ({op / n:.0f}) bids {tot[0] / n:.1f} rises {tot[3]/n:.1f} srch {tot[2] / n:.2f} ({tot[1] / max(tot[2], 1):.0f}) t {time.process_time() - t1:.2f} claims {held.sum() / n:.2f}",
            flush=True,
        )
    return Sale((book.links[held, ROW], order[book.links[held, COLUMN]], book.claims[held, MASS]), prices, step)
