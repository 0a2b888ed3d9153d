"""The books of an auction: which row holds how much of which column, and at what bid."""

from typing import NamedTuple

import numpy as np

from bigott.kernels.compiler import inline

ROW, COLUMN, _LEFT, _RIGHT, _BEFORE, _AFTER, _CUTS = range(7)
"""A claim's links. Those of a column make a skew heap, those of a row a chain, and free ones a list by `_LEFT`.

The last counts how often it lost mass in vain, as `_count_cut` says.
"""
MASS, _COST, _BID, _KEY = range(4)
"""A claim's numbers. Its key in the heap catches up with its bid when it comes to the top."""
_HEAD, _WAITING, _FREE, _USED, _UNSOLD = range(5)
_RECENT = 32
"""A row adds to one of its last so many claims if it can. Otherwise its mass crumbles, and every crumb takes bids."""
_MOST_CUTS = 8
"""A claim that is drained in the ordinary way seldom loses mass in vain this often."""
_DUST = 1e-12
"""Less than this share of a weight is rounding error."""


class Book(NamedTuple):
    """Its last row and its last column have weight only in a partial plan."""

    p: np.ndarray
    q: np.ndarray
    excess: np.ndarray
    """The mass that each row has yet to place."""
    room: np.ndarray
    levels: np.ndarray
    """Each row would pay this much for any of its claims, cost included."""
    links: np.ndarray
    claims: np.ndarray
    tops: np.ndarray
    """Each column's claim with the lowest key."""
    chains: np.ndarray
    """Each row's newest claim. The last row has too many for one chain, so it has one for each column."""
    queue: np.ndarray
    """The rows with an excess, in a ring."""
    counts: np.ndarray

    @classmethod
    def empty(cls, p: np.ndarray, q: np.ndarray) -> Book:
        n, m, filling = len(p), len(q), bool(p[-1])
        links, claims = np.full((n + m, _CUTS + 1), -1, np.int32), np.zeros((n + m, _KEY + 1))
        tops, chains = np.full(m, -1, np.int32), np.full(n + filling * m, -1, np.int32)
        queue, counts = np.arange(n, dtype=np.int32), np.array([0, n - 1 + filling, -1, 0, np.count_nonzero(q)])
        return cls(p, q, p.copy(), q.copy(), np.full(n, -np.inf), links, claims, tops, chains, queue, counts)

    @property
    def closed(self) -> bool:
        """One side's weights may add up to a rounding error more than the other's."""
        return not (self.counts[_WAITING] and self.counts[_UNSOLD])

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


@inline
def next_bidder(book: Book) -> int:
    """-1 if the book is closed, or has no room for a claim."""
    counts = book.counts
    going = counts[_WAITING] > 0 and counts[_UNSOLD] > 0 and counts[_USED] < len(book.links)
    return int(book.queue[counts[_HEAD]]) if going else -1


@inline
def place(book: Book, i: int, k: int, cost: float, offer: float, step: float) -> float:
    """The next bidder puts what it can into a column. Returns the lowest bid kept there, if the column is then full."""
    counts, mass, dust = book.counts, min(book.excess[i], book.q[k]), _DUST * book.q[k]
    book.excess[i] -= mass
    if book.excess[i] <= _DUST * book.p[i]:
        counts[_HEAD] = counts[_HEAD] + 1 if counts[_HEAD] + 1 < len(book.queue) else 0
        counts[_WAITING] -= 1
    _claim(book, i, k, mass, cost, offer)
    counts[_UNSOLD] -= book.room[k] - mass <= dust < book.room[k]
    book.room[k] -= mass
    return _settle(book, k, dust, step)


@inline
def _claim(book: Book, i: int, k: int, mass: float, cost: float, offer: float) -> None:
    links, claims, chains, counts = book.links, book.claims, book.chains, book.counts
    chain = i if i + 1 < len(book.p) else i + 1 + k
    found, tries = int(chains[chain]), _RECENT
    while found >= 0 and links[found, COLUMN] != k:
        found, tries = links[found, _AFTER] if tries else -1, tries - 1
    if found >= 0:
        claims[found, MASS] += mass
        claims[found, _BID] = max(claims[found, _BID], offer)
    else:
        new = counts[_FREE] if counts[_FREE] >= 0 else counts[_USED]
        counts[_USED] += counts[_FREE] < 0
        counts[_FREE], links[new, _BEFORE], links[new, _AFTER] = links[new, _LEFT], ~chain, chains[chain]
        if chains[chain] >= 0:
            links[chains[chain], _BEFORE] = new
        chains[chain] = new
        links[new, ROW], links[new, COLUMN], links[new, _LEFT], links[new, _RIGHT] = i, k, -1, -1
        links[new, _CUTS] = 0
        claims[new, MASS], claims[new, _COST], claims[new, _BID], claims[new, _KEY] = mass, cost, offer, offer
        book.tops[k] = _merged(links, claims, int(book.tops[k]), new)


@inline
def _settle(book: Book, k: int, dust: float, step: float) -> float:
    """Send back what overflows. Returns the lowest bid that is left, or minus infinity if there is room."""
    links, claims, tops, room = book.links, book.claims, book.tops, book.room
    price = -np.inf
    while room[k] <= dust and price == -np.inf:
        c = int(tops[k])
        offer = max(claims[c, _BID], book.levels[links[c, ROW]] - claims[c, _COST])
        if offer > claims[c, _KEY]:
            claims[c, _KEY], links[c, _CUTS] = offer, 0
            tops[k] = _merged(links, claims, _without_top(links, claims, c), c)
        elif room[k] >= -dust:
            price = offer
        else:
            mass = claims[c, MASS] if claims[c, MASS] <= dust - room[k] else -room[k]
            _count_cut(book, c, step)
            _send_back(book, links[c, ROW], mass)
            room[k] = min(room[k] + mass, dust)
            claims[c, MASS] -= mass
            if claims[c, MASS] <= 0:
                tops[k] = _without_top(links, claims, c)
                _release(book, c)
    return price


@inline
def _count_cut(book: Book, claim: int, step: float) -> None:
    """Raise the bid of a claim that keeps losing mass, which its row places elsewhere without a rise of its level.

    After a stale list or a markdown, a crumb could otherwise drain such claims in a circle, at prices that stand still.
    """
    i, key = book.links[claim, ROW], book.claims[claim, _KEY]
    if book.excess[i] <= _DUST * book.p[i] and key >= book.levels[i] - book.claims[claim, _COST]:
        book.links[claim, _CUTS] += 1
        if book.links[claim, _CUTS] > _MOST_CUTS:
            book.claims[claim, _BID] = key + step


@inline
def _send_back(book: Book, i: int, mass: float) -> None:
    if book.excess[i] <= _DUST * book.p[i] < book.excess[i] + mass:
        at = book.counts[_HEAD] + book.counts[_WAITING]
        book.queue[at if at < len(book.queue) else at - len(book.queue)] = i
        book.counts[_WAITING] += 1
    book.excess[i] += mass


@inline
def _release(book: Book, claim: int) -> None:
    links, counts = book.links, book.counts
    before, after = links[claim, _BEFORE], links[claim, _AFTER]
    if before >= 0:
        links[before, _AFTER] = after
    else:
        book.chains[~before] = after
    if after >= 0:
        links[after, _BEFORE] = before
    links[claim, ROW], links[claim, _LEFT], counts[_FREE] = -1, counts[_FREE], claim


@inline
def _without_top(links: np.ndarray, claims: np.ndarray, top: int) -> int:
    left, right = int(links[top, _LEFT]), int(links[top, _RIGHT])
    links[top, _LEFT] = links[top, _RIGHT] = -1
    return _merged(links, claims, left, right)


@inline
def _merged(links: np.ndarray, claims: np.ndarray, a: int, b: int) -> int:
    """The top of the heap that two make, either of which may be -1 for none."""
    if a < 0 or (b >= 0 and claims[b, _KEY] < claims[a, _KEY]):
        a, b = b, a
    top = a
    while b >= 0:
        right = int(links[a, _RIGHT])
        if right < 0 or claims[b, _KEY] < claims[right, _KEY]:
            right, b = b, right
        links[a, _LEFT], links[a, _RIGHT] = right, links[a, _LEFT]
        a = right
    return top
