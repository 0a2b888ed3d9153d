"""Kernels for sparse plans: the best few columns of each row of a gain, and Sinkhorn on such candidates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.compiler import inline, kernel
from bigott.kernels.cuda import plans as cuda
from bigott.kernels.lanes import (
    WIDTH,
    extreme,
    largest,
    load,
    multiply,
    multiply_add,
    padded,
    subtract,
    total,
)
from bigott.kernels.placement import on_gpu
from bigott.kernels.threads import check_stop, over_rows

F = np.float32
_BLOCK = 2**20
_CLOSED = -1e30
_PAST_TWO = (np.arange(WIDTH) >= 2).astype(F)
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]


class Ranking(NamedTuple):
    """How columns compete. A pair's evidence is step * gain / sqrt(mean of its energies), plus any bonus.

    Its rank is the evidence, plus the column's bias, less the distance between the two signatures. Empty energies and
    signatures without columns leave those parts out.
    """

    step: float
    bias: np.ndarray
    source_energy: np.ndarray
    target_energy: np.ndarray
    source_signature: np.ndarray
    target_signature: np.ndarray

    @classmethod
    def plain(cls, rows: int, bias: np.ndarray) -> Ranking:
        nothing = np.empty(0, F)
        return cls(1.0, bias.astype(F), nothing, nothing, np.empty((rows, 0), F), np.empty((len(bias), 0), F))


class Factors(NamedTuple):
    """A part left @ right.T of a gain. It is worked out only at the pairs of the sparse parts, and those in `near`."""

    left: np.ndarray
    right: np.ndarray
    near: np.ndarray
    """Some columns for each row, padded with -1."""


class Selection(NamedTuple):
    columns: np.ndarray
    """(rows, count), with -1 where a row has fewer candidates."""
    evidence: np.ndarray
    listed: np.ndarray
    """The gain at each pair of the bonus matrix."""
    floor: np.ndarray
    """The least gain in each row, where it has a dense part; else 0."""


def _arrays(matrix: csr_array | None, rows: int) -> Arrays:
    """One set of types for every sparse matrix, so that the kernel compiles once."""
    if matrix is None:
        return np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, F)
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), np.asarray(matrix.data, F)


def select(
    ranking: Ranking,
    count: int,
    *,
    dense: Callable[[slice], np.ndarray] | None = None,
    product: tuple[csr_array, csr_array] | None = None,
    bonus: csr_array | None = None,
    factors: Factors | None = None,
) -> Selection:
    """The `count` best columns in each row of a gain: the sum of a sparse `product` and of rows that `dense` makes.

    `factors` may take the place of `dense`. `bonus` must list no pair twice.
    """
    n, m = len(ranking.source_signature), len(ranking.bias)
    left, right, extra = (_arrays(matrix, n) for matrix in (*(product or (None, None)), bonus))
    out = Selection(np.full((n, count), -1, np.int32), np.zeros((n, count), F), np.zeros_like(extra[2]), np.zeros(n, F))
    height = max(_BLOCK // m, 16) if dense else max(n // 32, 256)
    source = _records(ranking.source_energy, 0.0, ranking.source_signature)
    # Finite, because it is multiplied by 0 to leave it out of distances.
    target = _records(ranking.target_energy, np.maximum(ranking.bias, F(_CLOSED)), ranking.target_signature)

    factors = factors or Factors(np.empty((n, 0), F), np.empty((m, 0), F), np.empty((n, 0), np.int32))
    starts = iter(range(0, n, height))  # Shared by the threads, because rows near hubs take far longer than others.

    def fill(_: slice) -> None:
        for start in starts:
            check_stop()
            stop = min(start + height, n)
            block = np.ascontiguousarray(dense(slice(start, stop)), F) if dense else np.empty((stop - start, 0), F)
            _select(start, block, (left, right), factors, extra, F(ranking.step), (source, target), out)

    over_rows(fill, n, 8 * n * m if dense else 100 * len(left[1]))
    return out


def heaviest(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of the `count` largest entries in each row of a plan, the largest first."""
    if on_gpu(matrix):
        return cuda.heaviest(matrix, count)
    return select(Ranking.plain(len(matrix), np.zeros(matrix.shape[1])), count, dense=matrix.__getitem__)[:2]


def _records(energy: np.ndarray, bias: np.ndarray | float, signature: np.ndarray) -> np.ndarray:
    """All that ranking reads about an item, side by side: in large problems each look-up misses the cache."""
    width = padded(signature.shape[1] + 2) if signature.shape[1] else 2
    records = np.zeros((len(signature), width), F)
    records[:, 0], records[:, 1], records[:, 2 : 2 + signature.shape[1]] = energy if len(energy) else 1, bias, signature
    return records


@kernel
def _select(
    start: int,
    block: np.ndarray,
    products: tuple[Arrays, Arrays],
    factors: Factors,
    bonus: Arrays,
    step: np.float32,
    records: tuple[np.ndarray, np.ndarray],
    out: Selection,
) -> None:
    """Fill the rows of `out` from `start` on from the gain block + left @ right, without forming that product."""
    (left, right), (source, target) = products, records
    m, count, dense = len(target), out.columns.shape[1], block.shape[1] > 0
    gain, scores, ranks = np.zeros(m, F), np.zeros((2, m + WIDTH), F), np.empty(count, F)
    stamp, touched = np.full(m, -1, np.int32), np.arange(m + 1).astype(np.int32)
    # A row of a dense gain that counts as it is needs no look-ups, and is ranked with vectors.
    bias = target[:, 1].copy()
    plain = (
        dense and len(left[1]) == 0 and target.shape[1] == 2 and (target[:, 0] == 1).all() and (source[:, 0] == 1).all()
    )
    for i in range(start, start + len(block)):
        size, listed, row = m if dense else 0, range(bonus[0][i], bonus[0][i + 1]), block[i - start] if plain else gain
        if not plain:
            for k in range(size):
                gain[k], stamp[k] = block[i - start, k], i
            for a in listed:
                size = _visit(bonus[1][a], i, stamp, touched, size)
        for a in range(left[0][i], left[0][i + 1]):
            fiber, x = left[1][a], left[2][a]
            for b in range(right[0][fiber], right[0][fiber + 1]):
                size = _visit(right[1][np.uint64(b)], i, stamp, touched, size)
                gain[np.uint32(right[1][np.uint64(b)])] += x * right[2][np.uint64(b)]
        if factors.left.shape[1]:
            size = _add_factors(factors, i, gain, stamp, touched, size)
        for a in listed:
            out.listed[a] = row[bonus[1][a]]
        if dense:
            out.floor[i] = extreme(row, -1)
        evidence, rank = scores[0], scores[1]
        if plain:
            for k in range(m):
                evidence[k], rank[k] = step * row[k], step * row[k] + bias[k]
        else:
            _score(touched[:size], gain, step, source, i, target, scores)
        for a in listed:
            # The pairs with a bonus were visited first, in their order.
            t = bonus[1][a] if dense else a - bonus[0][i]
            evidence[t] += bonus[2][a]
            rank[t] += bonus[2][a]
        ranks[:] = _CLOSED / 2
        worst = F(_CLOSED / 2 if count else np.inf)
        for first in range(0, size, WIDTH):
            if largest(load(rank, first)) > worst:
                for t in range(first, min(first + WIDTH, size)):
                    if rank[t] > worst:
                        worst = _insert(ranks, out.columns, out.evidence, i, rank[t], touched[t], evidence[t])


@inline
def _add_factors(factors: Factors, i: int, gain: np.ndarray, stamp: np.ndarray, touched: np.ndarray, size: int) -> int:
    left, right, near = factors
    for slot in range(near.shape[1]):
        size = _visit(near[i, slot], i, stamp, touched, size) if near[i, slot] >= 0 else size
    for t in range(size):
        k, product = np.uint32(touched[t]), F(0)
        for f in range(left.shape[1]):
            product += left[i, f] * right[k, f]
        gain[k] += product
    return size


@inline
def _score(
    columns: np.ndarray,
    gain: np.ndarray,
    step: np.float32,
    source: np.ndarray,
    i: int,
    target: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The evidence and the rank of each of `columns`, whose gains are cleared. No branch stops misses overlapping."""
    width, energy = target.shape[1], source[i, 0]
    if width == 2:
        for t in range(len(columns)):
            c = np.uint32(columns[t])
            scores[0, t], gain[c] = step * gain[c] * np.sqrt(F(2) / (energy + target[c, 0])), 0
            scores[1, t] = scores[0, t] + target[c, 1]
        return
    mask = load(_PAST_TWO, 0)
    for t in range(len(columns)):
        c = np.uint32(columns[t])
        gap = multiply(mask, subtract(load(source, i * width), load(target, c * width)))
        squares = multiply(gap, gap)
        for lane in range(WIDTH, width, WIDTH):
            gap = subtract(load(source, i * width + lane), load(target, c * width + lane))
            squares = multiply_add(gap, gap, squares)
        scores[0, t], gain[c] = step * gain[c] * np.sqrt(F(2) / (energy + target[c, 0])), 0
        scores[1, t] = scores[0, t] + target[c, 1] - np.sqrt(total(squares))


@inline
def _visit(column: int, i: int, stamp: np.ndarray, touched: np.ndarray, size: int) -> int:
    # Writing first and counting after avoids a branch that no processor can predict.
    touched[np.uint64(size)] = column
    size += stamp[np.uint32(column)] != i
    stamp[np.uint32(column)] = i
    return size


@inline
def distance(source: np.ndarray, i: int, target: np.ndarray, k: int | np.uint32) -> np.float32:
    total = F(0)
    for f in range(source.shape[1]):
        total += (source[i, f] - target[k, f]) * (source[i, f] - target[k, f])
    return np.sqrt(total)


@inline
def _insert(
    ranks: np.ndarray, columns: np.ndarray, values: np.ndarray, i: int, rank: float, column: int, value: float
) -> np.float32:
    at = len(ranks) - 1
    while at > 0 and ranks[at - 1] < rank:
        ranks[at], columns[i, at], values[i, at] = ranks[at - 1], columns[i, at - 1], values[i, at - 1]
        at -= 1
    ranks[at], columns[i, at], values[i, at] = rank, column, value
    return ranks[len(ranks) - 1]


@kernel
def project_candidates(
    columns: np.ndarray,
    evidence: np.ndarray,
    signatures: tuple[np.ndarray, np.ndarray],
    elsewhere: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray],
    scaling: np.ndarray,
    iterations: int,
) -> np.ndarray:
    """Sinkhorn on candidates, where each row may also send mass `elsewhere` (a logit) and no column overflows.

    Updates the columns' `scaling`, which never exceeds 1, and returns the mass of each candidate.
    """
    p, q = weights
    n, count = columns.shape
    mass, rest, logits, share = np.zeros((n, count)), np.empty(n), np.empty(count), q / q.mean()
    for i in range(n):
        top = np.float64(elsewhere[i])
        for c in range(count):
            if columns[i, c] >= 0:
                logits[c] = evidence[i, c] - distance(signatures[0], i, signatures[1], columns[i, c])
                top = max(top, logits[c])
        rest[i] = np.exp(max(elsewhere[i] - top, -200.0))
        for c in range(count):
            if columns[i, c] >= 0:
                mass[i, c] = np.exp(max(logits[c] - top, -200.0)) * share[columns[i, c]]
    u, sums = np.empty(n), np.empty(len(q))
    for _ in range(iterations):
        sums[:] = 1e-300
        for i in range(n):
            total = rest[i]
            for c in range(count):
                total += mass[i, c] * scaling[columns[i, c]]
            u[i] = p[i] / total
            for c in range(count):
                sums[columns[i, c]] += mass[i, c] * u[i]
        for k in range(len(q)):
            scaling[k] = max(min(1.0, q[k] / sums[k]), 1e-100)
    for i in range(n):
        for c in range(count):
            mass[i, c] *= u[i] * scaling[columns[i, c]]
    return mass
