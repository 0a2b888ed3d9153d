"""Bertsekas's auction between points with any weights.

A row with mass left claims room in its cheapest column, and bids the price at which its next best would be cheaper by
one step. A column that overflows sends back the lowest bids, and a full one costs the lowest bid that it keeps. So no
row holds a column that is dearer than its cheapest by more than a step.

Prices only rise. A row therefore keeps a list of columns, and goes back to the tree only when all of them cost more
than the last one did when the list was made.

In a partial plan, one more column takes what the rows keep, and one more row fills what the columns lack.
"""

from typing import NamedTuple

import numpy as np

from bigott.kernels.boxes import Barred, Boxes, Room, room_to_search, search
from bigott.kernels.compiler import inline, strict_kernel

ROW, COLUMN, _LEFT, _RIGHT, _BEFORE, _AFTER = range(6)
"""A claim's links. Those of a column make a skew heap, those of a row a chain, and free ones a list by `_LEFT`."""
MASS, COST, _BID, _KEY = range(4)
"""A claim's numbers. Its key in the heap catches up with its bid when it comes to the top."""
_HEAD, _WAITING, _FREE, _USED, _OPEN, _CURSOR = range(6)
_RECENT = 32
"""A row adds to one of its last few claims if it can, so that its mass does not crumble."""
_DUST = 1e-12
"""Less than this share of a weight is rounding error."""
_RESOLUTION = 2.0**-46
"""A step is at least this share of the total that it is added to."""


class Lists(NamedTuple):
    columns: np.ndarray
    costs: np.ndarray
    limits: np.ndarray
    """What each row's last column cost with its price, when the list was made."""


class Book(NamedTuple):
    """The state of an auction. Its last row and last column are those of a partial plan."""

    p: np.ndarray
    q: np.ndarray
    excess: np.ndarray
    room: np.ndarray
    levels: np.ndarray
    """Each row would pay this much for any of its claims, cost included."""
    reaches: np.ndarray
    """The most steps by which each row's next bid may exceed the price. It doubles whenever it holds a bid back."""
    keeping: np.ndarray
    """The last column's price."""
    links: np.ndarray
    claims: np.ndarray
    tops: np.ndarray
    recent: np.ndarray
    """Each row's newest claim; and then, for each column, the last row's claim on it."""
    queue: np.ndarray
    counts: np.ndarray

    @classmethod
    def empty(cls, p: np.ndarray, q: np.ndarray, keeping: float) -> Book:
        n, m, partial = len(p), len(q), bool(p[-1])
        links, claims = np.full((n + m, 6), -1, np.int32), np.zeros((n + m, 4))
        tops, recent = np.full(m, -1, np.int32), np.full(n + partial * m, -1, np.int32)
        counts = np.array([0, n - 1 + partial, -1, 0, np.count_nonzero(q), m])
        rows = p.copy(), q.copy(), np.full(n, -np.inf), np.full(n, float(__import__("os").environ.get("RE",4))), np.array([keeping if q[-1] else np.inf])
        return cls(p, q, *rows, links, claims, tops, recent, np.arange(n, dtype=np.int32), counts)

    @property
    def closed(self) -> bool:
        return not (self.counts[_WAITING] and self.counts[_OPEN])

    @property
    def unsold(self) -> np.ndarray:
        """The columns that have room, other than the last."""
        return np.flatnonzero(self.room[:-1] > _DUST * self.q[:-1])

    def with_room(self) -> Book:
        """The same, with room for another claim."""
        if self.counts[_USED] < len(self.links):
            return self
        more = (0, len(self.links) // 2), (0, 0)
        return self._replace(links=np.pad(self.links, more, constant_values=-1), claims=np.pad(self.claims, more))


@strict_kernel
def bid(
    boxes: Boxes,
    points: np.ndarray,
    barred: Barred,
    lists: Lists,
    book: Book,
    step: float,
    slack: float,
    most: tuple[int, int],
) -> tuple[int, int, int]:
    """Go on until the book is closed or full, or `most` bids were made or nodes opened. Returns those two counts.

    A list is kept until a column that is not on it may be cheaper by `slack`. The bids are -1 if a row has no column.
    """
    p, q, excess, _, levels, reaches, keeping, links, _, _, _, queue, counts = book
    (columns, costs, limits), prices, n, m = lists, boxes.prices, len(p) - 1, len(q) - 1
    totals, room, bids, opened = np.empty(columns.shape[1]), room_to_search(), 0, 0
    searches, rises = 0, 0.0
    while counts[_WAITING] and counts[_OPEN] and counts[_USED] < len(links) and bids < most[0] and opened < most[1]:
        i = np.int64(queue[counts[_HEAD]])
        if i == n:
            k = _next_cheap(prices, m, levels, counts, step)
            cost, offer, owner = 0.0, levels[n], n + 1 + k
        else:
            first, second, best = _two_best(columns, costs, i, prices)
            if min(first, keeping[0]) > limits[i] + slack:
                opened += _list_again(boxes, points, i, barred, lists, step / 2, totals, room)
                searches += 1
                first, second, best = totals[0], totals[1], 0
            k, cost, second = np.int64(columns[i, best]), costs[i, best], min(second, limits[i] + slack, keeping[0])
            if keeping[0] < first:
                k, cost, first, second = m, 0.0, keeping[0], min(first, limits[i] + slack)
            if first == np.inf:
                return -1, opened, searches, rises
            rise = max(step, _RESOLUTION * (abs(first) + cost))
            if second > first + reaches[i] * rise:
                second, reaches[i] = first + reaches[i] * rise, 2 * reaches[i]
            levels[i], offer, owner = first + rise, second - cost + rise, i
        mass = min(excess[i], q[k])
        excess[i] -= mass
        if excess[i] <= _DUST * p[i]:
            counts[_HEAD] = counts[_HEAD] + 1 if counts[_HEAD] < n else 0
            counts[_WAITING] -= 1
        _claim(book, i, k, owner, mass, cost, offer)
        price = _settle(book, k, mass)
        old = prices[k] if k < m else keeping[0]
        if price > old:
            rises += min((price - old) / step, 1.0)
            if k < m:
                prices[k] = price
            else:
                keeping[0] = price
        bids += 1
    return bids, opened, searches, rises


@strict_kernel
def mark_down(
    points: np.ndarray, targets: np.ndarray, unsold: np.ndarray, lists: Lists, book: Book, prices: np.ndarray
) -> None:
    """Lower the prices of some columns that have room, each until some row likes it as well as its best.

    Otherwise the last rows could reach an overpriced column only by raising all other prices, step by step.
    """
    wanted = np.full(len(unsold), -np.inf)
    for settling in False, True:
        for i in range(len(points)):
            best = min(_two_best(lists.columns, lists.costs, i, prices)[0], book.keeping[0])
            for at, k in enumerate(unsold):
                cost = 0.0
                for axis in range(points.shape[1]):
                    cost += (points[i, axis] - targets[at, axis]) ** 2
                if settling:
                    lists.limits[i] = min(lists.limits[i], cost + prices[k])
                else:
                    wanted[at] = max(wanted[at], best - cost)
        for at, k in enumerate(unsold):
            prices[k] = min(prices[k], max(wanted[at], book.levels[-1]))


@inline
def _two_best(columns: np.ndarray, costs: np.ndarray, i: int, prices: np.ndarray) -> tuple[float, float, int]:
    first, second, best = np.inf, np.inf, 0
    for slot in range(columns.shape[1]):
        total = costs[np.uint64(i), slot] + prices[np.uint32(columns[np.uint64(i), slot])]
        second = min(second, max(first, total))
        best = slot if total < first else best
        first = min(first, total)
    return first, second, best


@inline
def _next_cheap(prices: np.ndarray, m: int, levels: np.ndarray, counts: np.ndarray, step: float) -> int:
    """The last row goes round the columns that are below its level, which it raises after each round."""
    while True:
        if counts[_CURSOR] >= m:
            least = prices[:m].min()
            levels[-1], counts[_CURSOR] = least + max(step, _RESOLUTION * abs(least)), 0
        counts[_CURSOR] += 1
        if prices[counts[_CURSOR] - 1] < levels[-1]:
            return counts[_CURSOR] - 1


@inline
def _list_again(
    boxes: Boxes, points: np.ndarray, i: int, barred: Barred, lists: Lists, slack: float, totals: np.ndarray, room: Room
) -> int:
    opened = search(boxes, points, i, 0.0, barred, slack, totals, lists.columns[i], room)
    _keep(lists, i, totals, boxes.prices)
    return opened


@inline
def _keep(lists: Lists, i: int, totals: np.ndarray, prices: np.ndarray) -> None:
    lists.limits[i] = totals[-1]
    for slot in range(len(totals)):
        lists.columns[i, slot] = max(lists.columns[i, slot], 0)
        lists.costs[i, slot] = totals[slot] - prices[lists.columns[i, slot]]


@strict_kernel
def lists_of(totals: np.ndarray, columns: np.ndarray, prices: np.ndarray) -> Lists:
    """From what a search of all rows found, whose arrays it takes over."""
    lists = Lists(columns, totals, np.empty(len(totals)))
    for i in range(len(totals)):
        _keep(lists, i, totals[i], prices)
    return lists


@inline
def _claim(book: Book, i: int, k: int, owner: int, mass: float, cost: float, offer: float) -> None:
    links, claims, recent, counts = book.links, book.claims, book.recent, book.counts
    found, tries = np.int64(recent[owner]), _RECENT
    while found >= 0 and links[found, COLUMN] != k:
        found, tries = links[found, _AFTER] if tries else -1, tries - 1
    if found >= 0:
        claims[found, MASS] += mass
        claims[found, _BID] = max(claims[found, _BID], offer)
    else:
        new = counts[_FREE] if counts[_FREE] >= 0 else counts[_USED]
        counts[_USED] += counts[_FREE] < 0
        counts[_FREE], links[new, _BEFORE], links[new, _AFTER] = links[new, _LEFT], ~owner, recent[owner]
        if recent[owner] >= 0:
            links[recent[owner], _BEFORE] = new
        recent[owner] = new
        links[new, ROW], links[new, COLUMN], links[new, _LEFT], links[new, _RIGHT] = i, k, -1, -1
        claims[new, MASS], claims[new, COST], claims[new, _BID], claims[new, _KEY] = mass, cost, offer, offer
        book.tops[k] = _merged(links, claims, np.int64(book.tops[k]), new)


@inline
def _settle(book: Book, k: int, added: float) -> float:
    """Send back what overflows. Returns the lowest bid that is left, or minus infinity if there is still room."""
    p, q, excess, room, levels, _, _, links, claims, tops, recent, queue, counts = book
    dust, price = _DUST * q[k], -np.inf
    counts[_OPEN] -= room[k] - added <= dust < room[k]
    room[k] -= added
    while room[k] <= dust and price == -np.inf:
        c = np.int64(tops[k])
        i = links[c, ROW]
        offer = max(claims[c, _BID], levels[i] - claims[c, COST])
        if offer > claims[c, _KEY]:
            claims[c, _KEY] = offer
            tops[k] = _merged(links, claims, _without_top(links, claims, c), c)
        elif room[k] >= -dust:
            price = offer
        else:
            mass = claims[c, MASS] if claims[c, MASS] <= dust - room[k] else -room[k]
            if excess[i] <= _DUST * p[i] < excess[i] + mass:
                at = counts[_HEAD] + counts[_WAITING]
                queue[at if at < len(queue) else at - len(queue)] = i
                counts[_WAITING] += 1
            excess[i] += mass
            room[k] = min(room[k] + mass, dust)
            claims[c, MASS] -= mass
            if claims[c, MASS] <= 0:
                tops[k] = _without_top(links, claims, c)
                _release(links, recent, counts, c)
    return price


@inline
def _release(links: np.ndarray, recent: np.ndarray, counts: np.ndarray, claim: int) -> None:
    before, after = links[claim, _BEFORE], links[claim, _AFTER]
    if before >= 0:
        links[before, _AFTER] = after
    else:
        recent[~before] = after
    if after >= 0:
        links[after, _BEFORE] = before
    links[claim, ROW], links[claim, _LEFT], counts[_FREE] = -1, counts[_FREE], claim


@inline
def _without_top(links: np.ndarray, claims: np.ndarray, top: int) -> int:
    left, right = np.int64(links[top, _LEFT]), np.int64(links[top, _RIGHT])
    links[top, _LEFT] = links[top, _RIGHT] = -1
    return _merged(links, claims, left, right)


@inline
def _merged(links: np.ndarray, claims: np.ndarray, a: int, b: int) -> int:
    if a < 0 or b < 0 or claims[b, _KEY] < claims[a, _KEY]:
        a, b = (max(a, b), -1) if a < 0 or b < 0 else (b, a)
    top = a
    while b >= 0:
        right = np.int64(links[a, _RIGHT])
        if right < 0 or claims[b, _KEY] < claims[right, _KEY]:
            right, b = b, right
        links[a, _LEFT], links[a, _RIGHT] = right, links[a, _LEFT]
        a = right
    return top
