"""Exact linear transport by the network simplex, on dense or sparse gains, from a warm basis.

Nodes are the rows, then the columns, then a root. Mass may pass from any row through the root to any column at no
gain, so every problem is feasible, and pairs that are not listed need no arcs. The basis is a spanning tree: each node
holds the flow on the arc to its parent. Arcs point from rows and into columns.

Rows without children are taken off their parents' lists, and get their dual values when asked. Otherwise each pivot of
a tall problem would visit all the rows that share a column.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.compiler import inline, kernel
from bigott.kernels.lanes import WIDTH, largest, load, maximum, splat, subtract

F = np.float32
_UNUSABLE = 1e30
_OFF_THE_LIST = -2
"""In place of a depth."""


class Basis(NamedTuple):
    parent: np.ndarray
    flow: np.ndarray
    dual: np.ndarray

    @classmethod
    def empty(cls, source_weights: np.ndarray, target_weights: np.ndarray) -> Basis:
        """All mass passes through the root."""
        flow = np.concatenate([source_weights, target_weights, [0.0]])
        return cls(np.full(len(flow), len(flow) - 1, np.int32), flow, np.zeros(len(flow)))

    def pairs(self, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and mass of each direct arc."""
        nodes = np.flatnonzero(self.parent[:-1] < len(self.parent) - 1)
        parents = self.parent[nodes]
        return np.minimum(nodes, parents), np.maximum(nodes, parents) - rows, self.flow[nodes]


def maximise(gain: np.ndarray | csr_array, basis: Basis, target_weights: np.ndarray, tolerance: float) -> Basis:
    """Pivot from `basis` until no arc gains more than `tolerance`. Pairs missing from a sparse `gain` lose as much."""
    if isinstance(gain, np.ndarray):
        arcs = np.arange(len(gain) + 1) * gain.shape[1], np.empty(0, np.int32), gain.ravel()
    else:
        arcs = gain.indptr.astype(np.int64), gain.indices.astype(np.int32), gain.data.astype(F)
    basis = Basis(*(array.copy() for array in basis))
    _solve(*arcs, isinstance(gain, np.ndarray), *basis, target_weights > 0, tolerance)
    return basis


@kernel
def _solve(
    indptr: np.ndarray,
    columns: np.ndarray,
    gains: np.ndarray,
    dense: bool,
    parent: np.ndarray,
    flow: np.ndarray,
    dual: np.ndarray,
    open_columns: np.ndarray,
    tolerance: float,
) -> None:
    n, root = len(indptr) - 1, len(parent) - 1
    # For each node: its first child, its next and previous siblings, and its depth.
    links, arc_gain, price = np.full((root + 1, 4), -1, np.int32), np.zeros(root + 1), np.zeros(root + 1, F)
    links[root, 3] = 0
    for x in range(root):
        _attach(links, parent, x, parent[x])
        if parent[x] != root:
            i, k = min(x, parent[x]), max(x, parent[x]) - n
            arc_gain[x] = gains[indptr[i] + k] if dense else -tolerance
            for e in range(indptr[i], indptr[i] if dense else indptr[i + 1]):
                if columns[e] == k:
                    arc_gain[x] = gains[e]
    for x in range(root):
        if parent[x] == root:
            _refresh(links, parent, arc_gain, dual, price, n, x)
    column_price = price[n:root]
    for k in range(root - n):
        if not open_columns[k]:
            column_price[k] = _UNUSABLE
    x = idle = 0
    while idle < root:
        if links[x, 3] == _OFF_THE_LIST:
            dual[x] = arc_gain[x] - dual[parent[x]]
        tail, head, gain, excess = root, x, 0.0, -dual[x]
        if x < n:
            tail, head = x, root
            start, stop = indptr[x], indptr[x + 1]
            if stop > start and (flow[x] > 0 or parent[x] != root or links[x, 0] >= 0):
                e = (
                    _best_dense(gains, start, column_price)
                    if dense
                    else _best(columns, gains, start, stop, column_price)
                )
                k = e - start if dense else columns[e]
                if open_columns[k] and gains[e] - dual[n + k] > 0:
                    head, gain, excess = n + k, gains[e], gains[e] - dual[x] - dual[n + k]
        idle += 1
        if excess > tolerance:
            if links[x, 3] == _OFF_THE_LIST:
                _attach(links, parent, x, parent[x])
                links[x, 3] = links[parent[x], 3] + 1
            _refresh(
                links, parent, arc_gain, dual, price, n, _pivot(links, parent, flow, arc_gain, n, tail, head, gain)
            )
            idle = 0
        x = x + 1 if x + 1 < root else 0


@inline
def _best(columns: np.ndarray, gains: np.ndarray, start: int, stop: int, price: np.ndarray) -> int:
    best, top = start, F(-np.inf)
    for e in range(start, stop):
        if gains[e] - price[columns[e]] > top:
            best, top = e, gains[e] - price[columns[e]]
    return best


@inline
def _best_dense(gains: np.ndarray, start: int, price: np.ndarray) -> int:
    """Finds the best block of columns with vectors, and then the best column in it."""
    size = 8 * WIDTH
    whole = len(price) - len(price) % WIDTH
    block, top = 0, F(-np.inf)
    for first in range(0, whole, size):
        lanes = splat(-np.inf)
        for k in range(first, min(first + size, whole), WIDTH):
            lanes = maximum(lanes, subtract(load(gains, start + k), load(price, k)))
        if largest(lanes) > top:
            block, top = first, largest(lanes)
    best = block
    while best < whole and gains[np.uint64(start + best)] - price[np.uint64(best)] < top:
        best += 1
    for k in range(whole, len(price)):
        if gains[start + k] - price[k] > top:
            best, top = k, gains[start + k] - price[k]
    return start + best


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


@kernel
def _refresh(
    links: np.ndarray, parent: np.ndarray, arc_gain: np.ndarray, dual: np.ndarray, price: np.ndarray, n: int, top: int
) -> None:
    """Set the depths and the dual values in the subtree of `top`."""
    x = first = np.uint32(top)
    while True:
        above = np.uint32(parent[x])
        links[x, 3] = links[above, 3] + 1
        price[x] = dual[x] = arc_gain[x] - dual[above]
        if links[x, 0] >= 0:
            x = np.uint32(links[x, 0])
            continue
        if x < n:
            _detach(links, parent, x)
            links[x, 3] = _OFF_THE_LIST
        while x != first and links[x, 1] < 0:
            x = np.uint32(parent[x])
        if x == first:
            return
        x = np.uint32(links[x, 1])


@kernel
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
