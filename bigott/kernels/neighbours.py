"""Nearest neighbours in linear memory, and points that are far apart."""

import numpy as np

from bigott.kernels.compiler import kernel
from bigott.kernels.placement import batch_cells, placed
from bigott.kernels.selection import heaviest
from bigott.kernels.threads import over_rows

F = np.float32

FEW_COLUMNS = 8
"""With no more columns than this, a tree beats matrix products however the points lie."""
_HEIGHT, _WIDTH = 512, 512
"""A tile of products stays in the cache, and is still tall enough for them to run at full speed."""
_STRIDE = 32


def nearest(
    queries: np.ndarray, points: np.ndarray, count: int, *, prices: np.ndarray | None = None, gpu: bool = False
) -> np.ndarray:
    """For each query, the `count` points of least squared distance plus price, the nearest first."""
    count = min(count, len(points))
    if points.shape[1] <= FEW_COLUMNS and prices is None:
        return nearest_by_tree(queries, points, count)
    halves = (np.einsum("ij,ij->i", points, points) + (0 if prices is None else prices)) / 2
    right = np.column_stack([points, -halves.astype(F)]).astype(F, copy=False)
    if gpu:
        return _nearest_on_gpu(queries, placed(right, True), count)
    columns, best = np.zeros((len(queries), count), np.int32), np.full((len(queries), count), -np.inf, F)

    def search(some: slice) -> None:
        for start in range(some.start, some.stop, _HEIGHT):
            rows = slice(start, min(start + _HEIGHT, some.stop))
            left = _lifted(queries[rows])
            for first in range(0, len(right), _WIDTH):
                _keep_greatest(left @ right[first : first + _WIDTH].T, first, best[rows], columns[rows])

    # Ctrl-C waits for one piece, and pieces of a few rows would slow the products.
    tiles = -(-len(queries) // _HEIGHT) if len(queries) > 4 * _HEIGHT else len(queries)
    over_rows(
        lambda own: search(slice(len(queries) * own.start // tiles, len(queries) * own.stop // tiles)),
        tiles,
        len(queries) * right.size / 16,
    )
    return columns


def _lifted(queries: np.ndarray) -> np.ndarray:
    return np.column_stack([queries, np.ones(len(queries), F)]).astype(F, copy=False)


def _nearest_on_gpu(queries: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
    height, parts = max(_STRIDE, batch_cells(True, 0) // len(right)), []
    for start in range(0, len(queries), height):
        scores = placed(_lifted(queries[start : start + height]), True) @ right.T
        scores -= scores.min(1, keepdims=True)  # The kernel orders masses, which are never negative.
        parts.append(heaviest(scores, count)[0])
    return np.concatenate(parts)


def nearest_by_tree(queries: np.ndarray, points: np.ndarray, count: int, leeway: float = 0.0) -> np.ndarray:
    """For points that fill few dimensions. Those found may be farther than the nearest by the share `leeway`."""
    from scipy.spatial import KDTree

    tree, ranks = KDTree(points, balanced_tree=False), range(1, min(count, len(points)) + 1)
    parts = over_rows(
        lambda rows: tree.query(queries[rows], ranks, eps=leeway)[1].astype(np.int32), len(queries), 2000 * len(queries)
    )
    return np.concatenate(parts)


@kernel
def _keep_greatest(scores: np.ndarray, offset: int, best: np.ndarray, columns: np.ndarray) -> None:
    last, width = best.shape[1] - 1, scores.shape[1]
    for i in range(len(scores)):
        row, worst = scores[i], best[i, last]
        for first in range(0, width, _STRIDE):
            better = first + _STRIDE > width
            if not better:
                for lane in range(_STRIDE):
                    better |= row[np.uint64(first + lane)] > worst
            for k in range(first, min(first + _STRIDE, width) if better else 0):
                if row[k] > worst:
                    at = last
                    while at > 0 and best[i, at - 1] < row[k]:
                        best[i, at], columns[i, at] = best[i, at - 1], columns[i, at - 1]
                        at -= 1
                    best[i, at], columns[i, at] = row[k], offset + k
                    worst = best[i, last]


def squared_distances(source: np.ndarray, target: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """From each source to each of its row of `columns`."""
    out = np.empty(columns.shape)
    over_rows(
        lambda rows: _squared_distances(source[rows], target, columns[rows], out[rows]),
        len(source),
        columns.size * source.shape[1],
    )
    return out


@kernel
def _squared_distances(source: np.ndarray, target: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(source)):
        for c in range(columns.shape[1]):
            x, y, total = source[i], target[columns[i, c]], F(0)
            for f in range(len(x)):
                total += (x[f] - y[f]) * (x[f] - y[f])
            out[i, c] = total


@kernel
def far_apart(points: np.ndarray, count: int, first: int) -> np.ndarray:
    """From the `first` point on, each next is the farthest from those before it. None comes twice."""
    chosen, gaps = np.full(min(count, len(points)), first, np.int64), np.full(len(points), np.inf)
    for number in range(1, len(chosen)):
        y = points[chosen[number - 1]]
        gaps[chosen[number - 1]] = -1
        for i in range(len(points)):
            total = F(0)
            for f in range(len(y)):
                total += (points[i, f] - y[f]) * (points[i, f] - y[f])
            gaps[i] = min(gaps[i], total)
        chosen[number] = np.argmax(gaps)
    return chosen
