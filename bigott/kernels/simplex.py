"""Exact linear transport by the network simplex, on dense or sparse gains, from a warm basis.

Nodes are the rows, then the columns, then a root. Mass may take a detour from any row through the root to any column,
so every problem is feasible, and pairs that are not listed need no arcs. The basis is a spanning tree: each node holds
the flow on the arc to its parent. Arcs point from rows and into columns.

A dual value is the sum of two float64 numbers. Each is made from all the gains on its way to the root, so with one
number a single huge gain would wipe out the differences between all the nodes below it.

Rows without children are taken off their parents' lists, and get their dual values when asked. Otherwise each pivot of
a tall problem would visit all the rows that share a column.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.compiler import inline, strict_kernel
from bigott.kernels.threads import aside, check_stop, stop_flag

CLOSED = 1e300
"""The dual value of a column that has no weight."""
_ROUNDING = 2.0**-96
"""The share of the largest dual value that the sums along a path can be wrong by."""
_OFF_THE_LIST = -2
"""In place of a depth."""
STRIDE = 32
"""How many columns of a dense row are ruled out at a time, with vectors."""

Prices = tuple[np.ndarray, np.ndarray]


class Basis(NamedTuple):
    parent: np.ndarray
    flow: np.ndarray
    dual: np.ndarray
    fine: np.ndarray = np.empty(0)
    """What rounding took off each dual value."""

    @classmethod
    def empty(cls, source_weights: np.ndarray, target_weights: np.ndarray) -> Basis:
        """All mass passes through the root."""
        flow = np.concatenate([source_weights, target_weights, [0.0]])
        return cls(np.full(len(flow), len(flow) - 1, np.int32), flow, np.zeros(len(flow)), np.zeros(len(flow)))

    def pairs(self, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and mass of each direct arc."""
        nodes = np.flatnonzero(self.parent[:-1] < len(self.parent) - 1)
        parents = self.parent[nodes]
        return np.minimum(nodes, parents), np.maximum(nodes, parents) - rows, self.flow[nodes]

    def partners(self, rows: int) -> np.ndarray:
        """Where all weights are 1 or 0: each row's column, or -1."""
        (sources, columns, mass), partners = self.pairs(rows), np.full(rows, -1)
        partners[sources[mass > 0.5]] = columns[mass > 0.5]
        return partners

    @property
    def detoured(self) -> np.ndarray:
        """The mass that each row sends to the root, and then that each column gets from it."""
        return np.where(self.parent[:-1] == len(self.parent) - 1, self.flow[:-1], 0.0)


def maximise(
    gain: np.ndarray | csr_array,
    basis: Basis,
    target_weights: np.ndarray,
    orders: tuple[np.ndarray, np.ndarray],
    tolerance: float = 0.0,
    detours: np.ndarray | None = None,
) -> Basis:
    """Pivot from `basis` until no arc gains more than `tolerance`. Pairs missing from a sparse `gain` lose as much.

    Ties go by `orders`, a permutation of the rows and one of the columns. `detours` has the gain of each row's and then
    each column's arc to the root, which is 0 by default.
    """
    (n, m), (rows, columns) = gain.shape, orders
    nodes = np.concatenate([rows, n + columns, [n + m]])
    places = np.empty(len(nodes), np.int32)
    places[nodes] = np.arange(len(nodes))
    if isinstance(gain, np.ndarray):
        arcs = (
            np.arange(n + 1) * m,
            np.empty(0, np.int32),
            gain[rows].take(columns, 1).astype(float, copy=False).ravel(),
        )
    else:
        arcs = _renumbered(
            gain.indptr.astype(np.int64), places[n + gain.indices] - np.int32(n), gain.data.astype(float), rows
        )
    tree = Basis(places[basis.parent[nodes]], basis.flow[nodes], np.zeros(len(nodes)), np.zeros(len(nodes)))
    detours = np.zeros(n + m) if detours is None else detours[nodes[:-1]]
    arguments = *arcs, isinstance(gain, np.ndarray), detours, *tree, target_weights[columns] > 0, float(tolerance)
    aside(lambda: _solve(*arguments, stop_flag()), len(nodes) ** 2 / 16)
    check_stop()
    return Basis(nodes[tree.parent[places]].astype(np.int32), *(array[places] for array in tree[1:]))


@strict_kernel
def _renumbered(
    indptr: np.ndarray, columns: np.ndarray, gains: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    moved = np.zeros_like(indptr), np.empty_like(columns), np.empty_like(gains)
    for i, row in enumerate(rows):
        at = moved[0][i]
        for e in range(indptr[row], indptr[row + 1]):
            moved[1][at], moved[2][at] = columns[e], gains[e]
            at += 1
        moved[0][i + 1] = at
    return moved


@strict_kernel
def _solve(
    indptr: np.ndarray,
    columns: np.ndarray,
    gains: np.ndarray,
    dense: bool,
    detours: np.ndarray,
    parent: np.ndarray,
    flow: np.ndarray,
    dual: np.ndarray,
    fine: np.ndarray,
    open_columns: np.ndarray,
    tolerance: float,
    unwanted: np.ndarray,
) -> None:
    n, root = len(indptr) - 1, len(parent) - 1
    # For each node: its first child, its next and previous siblings, and its depth.
    links, arc_gain = np.full((root + 1, 4), -1, np.int32), np.zeros(root + 1)
    links[root, 3] = 0
    for x in range(root):
        _attach(links, parent, x, parent[x])
        i, k = min(x, parent[x]), max(x, parent[x])
        if k == root:
            arc_gain[x] = detours[x]
        else:
            arc_gain[x] = gains[indptr[i] + k - n] if dense else detours[i] + detours[k] - tolerance
    for i in range(0 if dense else n):
        for e in range(indptr[i], indptr[i + 1]):
            if parent[i] == n + columns[e]:
                arc_gain[i] = gains[e]
            elif parent[n + columns[e]] == i:
                arc_gain[n + columns[e]] = gains[e]
    largest = 0.0
    for x in range(root):
        if parent[x] == root:
            largest = max(largest, _refresh(links, parent, arc_gain, dual, fine, n, x))
    prices = dual[n:root], fine[n:root]
    for k in range(root - n):
        if not open_columns[k]:
            dual[n + k] = CLOSED
    x = idle = 0
    while idle < root and not unwanted[0]:
        if links[x, 3] == _OFF_THE_LIST:
            dual[x], fine[x] = _less(arc_gain[x], dual[parent[x]], fine[parent[x]])
        tail, head, gain, excess = root, x, detours[x], (detours[x] - dual[x]) - fine[x]
        least = tolerance + _ROUNDING * largest
        if x < n:
            tail, head = x, root
            if flow[x] > 0 or parent[x] != root or links[x, 0] >= 0:
                start, stop, beyond = indptr[x], indptr[x + 1], max(excess, least) + fine[x]
                if dense:
                    e = _best_dense(gains, start, dual[x], prices, beyond)
                else:
                    e = _best(columns, gains, start, stop, dual[x], prices, beyond)
                if e >= 0:
                    head, gain = n + (e - start if dense else columns[e]), gains[e]
                    high, low = _less(gain, dual[head], fine[head])
                    excess = (high - dual[x]) + (low - fine[x])
        idle += 1
        if excess > least:
            if links[x, 3] == _OFF_THE_LIST:
                _attach(links, parent, x, parent[x])
                links[x, 3] = links[parent[x], 3] + 1
            top = _pivot(links, parent, flow, arc_gain, n, tail, head, gain)
            largest, idle = max(largest, _refresh(links, parent, arc_gain, dual, fine, n, top)), 0
        x = x + 1 if x + 1 < root else 0


@inline
def _less(gain: float, high: float, low: float) -> tuple[float, float]:
    """gain - (high + low) as two numbers, of which the second is what rounding took off the first."""
    first = gain - high
    back = first - gain
    second = ((gain - (first - back)) - (high + back)) - low
    total = first + second
    return total, second - (total - first)


@inline
def _best(columns: np.ndarray, gains: np.ndarray, start: int, stop: int, own: float, prices: Prices, top: float) -> int:
    """The arc whose gain exceeds its row's and its column's dual values by most, and by more than `top`; or -1."""
    best, first = -1, -1
    for e in range(start, stop):
        k = np.uint32(columns[np.uint64(e)])
        excess = (gains[np.uint64(e)] - (own + prices[0][k])) - prices[1][k]
        if excess >= top and (excess > top or k < first):
            best, first, top = e, int(k), excess
    return best


@inline
def _best_dense(gains: np.ndarray, start: int, own: float, prices: Prices, top: float) -> int:
    best, (high, low) = -1, prices
    whole = len(high) - len(high) % STRIDE
    for first in range(0, len(high), STRIDE):
        better = first >= whole
        if not better:
            for lane in range(STRIDE):
                k = np.uint64(first + lane)
                better |= (gains[np.uint64(start) + k] - (own + high[k])) - low[k] > top
        for column in range(first, min(first + STRIDE, len(high)) if better else 0):
            k = np.uint64(column)
            excess = (gains[np.uint64(start) + k] - (own + high[k])) - low[k]
            if excess > top:
                best, top = start + column, excess
    return best


@inline
def _attach(links: np.ndarray, parent: np.ndarray, x: int, above: int) -> None:
    parent[x], links[x, 1], links[x, 2] = above, links[above, 0], -1
    if links[above, 0] >= 0:
        links[links[above, 0], 2] = x
    links[above, 0] = x


@inline
def _detach(links: np.ndarray, parent: np.ndarray, x: int) -> None:
    after, before = links[x, 1], links[x, 2]
    if before >= 0:
        links[before, 1] = after
    else:
        links[parent[x], 0] = after
    if after >= 0:
        links[after, 2] = before


@strict_kernel
def _refresh(
    links: np.ndarray, parent: np.ndarray, arc_gain: np.ndarray, dual: np.ndarray, fine: np.ndarray, n: int, top: int
) -> float:
    """Set the depths and the dual values in the subtree of `top`. Returns the largest of those in size."""
    x = first = np.uint32(top)
    largest = 0.0
    while True:
        above = np.uint32(parent[x])
        links[x, 3] = links[above, 3] + 1
        dual[x], fine[x] = _less(arc_gain[x], dual[above], fine[above])
        largest = max(largest, abs(dual[x]))
        if links[x, 0] >= 0:
            x = np.uint32(links[x, 0])
            continue
        if x < n:
            _detach(links, parent, x)
            links[x, 3] = _OFF_THE_LIST
        while x != first and links[x, 1] < 0:
            x = np.uint32(parent[x])
        if x == first:
            return largest
        x = np.uint32(links[x, 1])


@strict_kernel
def _pivot(
    links: np.ndarray,
    parent: np.ndarray,
    flow: np.ndarray,
    arc_gain: np.ndarray,
    n: int,
    tail: int,
    head: int,
    gain: float,
) -> int:
    """Bring the arc from `tail` to `head` into the tree. Returns the top of the subtree that moved."""
    a, b, tail_limit, head_limit, tail_block, head_block = tail, head, np.inf, np.inf, -1, -1
    while a != b:
        # Of the arcs that empty first, the last one round the cycle leaves, which rules out cycling.
        if links[a, 3] >= links[b, 3]:
            if a < n and flow[a] < tail_limit:
                tail_limit, tail_block = flow[a], a
            a = parent[a]
        else:
            if b >= n and flow[b] <= head_limit:
                head_limit, head_block = flow[b], b
            b = parent[b]
    moved = min(tail_limit, head_limit)
    if moved > 0:
        for x, change in ((tail, -moved), (head, moved)):
            while x != a:
                flow[x] += change if x < n else -change
                x = parent[x]
    top, above, leaving = (head, tail, head_block) if head_limit <= tail_limit else (tail, head, tail_block)
    x = top
    while above != leaving:
        following = parent[x]
        _detach(links, parent, x)
        _attach(links, parent, x, above)
        flow[x], moved = moved, flow[x]
        arc_gain[x], gain = gain, arc_gain[x]
        above, x = x, following
    return top
