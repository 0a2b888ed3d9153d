"""Float64 kernels for exact costs: the costs of pairs of items, and each row's cheapest columns at given prices."""

import numpy as np

from bigott.kernels.compiler import inline, kernel, strict_kernel
from bigott.kernels.cuda import pricing as cuda
from bigott.kernels.placement import on_gpu
from bigott.kernels.simplex import STRIDE, Prices


def cheapest_columns(costs: np.ndarray, own: np.ndarray, prices: Prices, turns: np.ndarray, out: np.ndarray) -> None:
    """Fill each row of `out` with the columns of least finite cost plus price. `own` has the rows' prices.

    A row's search starts at the share `turns` of its length, so that rows with equal costs take different columns.
    """
    (cuda.cheapest_columns if on_gpu(costs) else _cheapest_columns)(costs, own, prices, turns, out)


@strict_kernel
def _cheapest_columns(costs: np.ndarray, own: np.ndarray, prices: Prices, turns: np.ndarray, out: np.ndarray) -> None:
    (high, low), m, count = prices, costs.shape[1], out.shape[1]
    totals = np.empty(count)
    for i in range(len(costs)):
        row, price, turn, worst = costs[i], own[i], int(turns[i] * m), np.inf
        totals[:] = np.inf
        for start, stop in (turn, m), (0, turn):
            for first in range(start, stop, STRIDE):
                better = first + STRIDE > stop
                if not better:
                    for lane in range(STRIDE):
                        k = np.uint64(first + lane)
                        better |= (row[k] + (price + high[k])) + low[k] < worst
                for column in range(first, min(first + STRIDE, stop) if better else 0):
                    k = np.uint64(column)
                    total = (row[k] + (price + high[k])) + low[k]
                    if total < worst:
                        worst = insert(totals, out[i], total, column)


@inline
def insert(totals: np.ndarray, columns: np.ndarray, total: float, column: int) -> float:
    at = len(totals) - 1
    while at > 0 and totals[at - 1] > total:
        totals[at], columns[at] = totals[at - 1], columns[at - 1]
        at -= 1
    totals[at], columns[at] = total, column
    return totals[len(totals) - 1]


@strict_kernel
def unlisted_columns(
    indptr: np.ndarray, listed: np.ndarray, order: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """Fill each row of `out` with the first columns in `order`, from the row's start on, that it does not list."""
    stamp = np.full(len(order), -1)
    for i in range(len(out)):
        for e in range(indptr[i], indptr[i + 1]):
            stamp[listed[e]] = i
        found, at = 0, starts[i]
        while found < out.shape[1] and at < len(order):
            if stamp[order[at]] != i:
                out[i, found] = order[at]
                found += 1
            at += 1


def paired_distances(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, squared: bool
) -> np.ndarray:
    """For each pair of a source row and a target row, the weighted sum of their squared or absolute differences."""
    return (cuda.paired_distances if on_gpu(source) else _paired_distances)(
        source, target, weights, rows, columns, squared
    )


@kernel
def _paired_distances(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, squared: bool
) -> np.ndarray:
    sums = np.empty(len(rows))
    for pair in range(len(rows)):
        x, y, total = source[rows[pair]], target[columns[pair]], 0.0
        for f in range(len(weights)):
            gap = x[f] - y[f]
            total += weights[f] * (gap * gap if squared else abs(gap))
        sums[pair] = total
    return sums
