"""How well triplets bear out a partition, and what moving any one item would change.

Cell [a, b] holds the votes that an anchor of cluster a is closer to another of a than to one of b: their sum, and the
sum of their sizes. It is the cell [a, a, b] of the barycenter, over the questions that were asked.
"""

import numpy as np

from bigott.kernels.compiler import inline, kernel

F = np.float32


@kernel
def tally(indices: np.ndarray, values: np.ndarray, unit: float, labels: np.ndarray, tables: np.ndarray) -> None:
    """Add each entry to tables[item, as anchor or as option, the clusters of the other two, sum or size]."""
    for e in range(len(values)):
        i, j, k = np.uint32(indices[0, e]), np.uint32(indices[1, e]), np.uint32(indices[2, e])
        a, b, c, x = np.uint32(labels[i]), np.uint32(labels[j]), np.uint32(labels[k]), F(values[e] * unit)
        _add(tables, i, 0, b, c, x)
        _add(tables, j, 1, a, c, x)
        _add(tables, k, 1, a, b, -x)


@inline
def _add(tables: np.ndarray, item: int, role: int, first: int, second: int, x: np.float32) -> None:
    tables[item, role, first, second, 0] += x
    tables[item, role, first, second, 1] += abs(x)


@inline
def _worth(total: float, size: float, bar: float, scaled: bool) -> float:
    return (total - bar * size) / (np.sqrt(max(size, 0.0) + 2.0) if scaled else 1.0)


@inline
def _as_anchor(own: np.ndarray, c: int, b: int) -> tuple[float, float]:
    return own[0, c, b, 0] - own[0, b, c, 0], own[0, c, b, 1] + own[0, b, c, 1]


@inline
def _join(cells: np.ndarray, own: np.ndarray, c: int, sign: float, bar: float, scaled: bool, keep: bool) -> float:
    """What it gains to put an item in cluster c, or with a negative sign to take it out. `keep` changes the cells."""
    gain = 0.0
    for b in range(len(cells)):
        if b != c:
            total, size = _as_anchor(own, c, b)
            inside = c, b, total + own[1, c, b, 0], size + own[1, c, b, 1]
            for row, column, x, n in (inside, (b, c, -own[1, b, b, 0], own[1, b, b, 1])):
                old, count = cells[row, column, 0], cells[row, column, 1]
                gain += _worth(old + sign * x, count + sign * n, bar, scaled) - _worth(old, count, bar, scaled)
                if keep:
                    cells[row, column, 0], cells[row, column, 1] = old + sign * x, count + sign * n
    return gain


@kernel
def survey(tables: np.ndarray, labels: np.ndarray, bar: float, scaled: bool) -> tuple[float, np.ndarray]:
    """The sum over cells of (sum - bar * size), each over the root of its size if `scaled`; and each move's gain."""
    count, value = tables.shape[2], 0.0
    cells, gains = np.zeros((count, count, 2)), np.zeros((len(labels), count))
    for i in range(len(labels)):
        for b in range(count):
            if b != labels[i]:
                total, size = _as_anchor(tables[i], labels[i], b)
                cells[labels[i], b, 0] += total
                cells[labels[i], b, 1] += size
    for a in range(count):
        for b in range(count):
            value += _worth(cells[a, b, 0], cells[a, b, 1], bar, scaled)
    for i in range(len(labels)):
        own, home = tables[i], np.int64(labels[i])
        left = _join(cells, own, home, -1.0, bar, scaled, True)
        for c in range(count):
            if c != home:
                gains[i, c] = left + _join(cells, own, c, 1.0, bar, scaled, False)
        _join(cells, own, home, 1.0, bar, scaled, True)
    return value, gains


@kernel
def swaps(gains: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Pairs of items that gain by changing places, the best first, with no item twice."""
    count, order = gains.shape[1], np.argsort(labels)
    bounds = np.searchsorted(labels[order], np.arange(count + 1))
    found = [(0.0, 0, 0) for _ in range(0)]
    for a in range(count):
        for b in range(a):
            first, second = order[bounds[a] : bounds[a + 1]], order[bounds[b] : bounds[b + 1]]
            first, second = first[np.argsort(-gains[first, b])], second[np.argsort(-gains[second, a])]
            for rank in range(min(len(first), len(second))):
                gain = gains[first[rank], b] + gains[second[rank], a]
                if gain <= 0:
                    break
                found.append((-gain, first[rank], second[rank]))
    found.sort()
    pairs, used, size = np.empty((len(found), 2), np.int64), np.zeros(len(labels), np.bool_), 0
    for _, i, j in found:
        if not (used[i] or used[j]):
            pairs[size, 0], pairs[size, 1], used[i], used[j], size = i, j, True, True, size + 1
    return pairs[:size]
