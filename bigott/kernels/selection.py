"""Kernels for sparse plans: the best few columns of each row of a gain, and Sinkhorn on such candidates."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.execution.threads import over_rows
from bigott.kernels.compiler import inline, kernel
from bigott.kernels.cuda import plans as cuda
from bigott.kernels.placement import on_gpu

F = np.float32
_BLOCK = 2**20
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
) -> Selection:
    """The `count` best columns in each row of a gain: the sum of a sparse `product` and of rows that `dense` makes."""
    n, m = len(ranking.source_signature), len(ranking.bias)
    left, right, extra = (_arrays(matrix, n) for matrix in (*(product or (None, None)), bonus))
    out = Selection(np.full((n, count), -1, np.int32), np.zeros((n, count), F), np.zeros_like(extra[2]), np.zeros(n, F))
    height = max(_BLOCK // m, 16) if dense else n

    def fill(rows: slice) -> None:
        for start in range(rows.start, rows.stop, height):
            stop = min(start + height, rows.stop)
            block = np.ascontiguousarray(dense(slice(start, stop)), F) if dense else np.empty((0, m), F)
            _select(start, stop, block, left, right, extra, ranking, out)

    over_rows(fill, n, 8 * n * m if dense else 100 * len(left[1]))
    return out


def heaviest(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of the `count` largest entries in each row of a plan, the largest first."""
    if on_gpu(matrix):
        return cuda.heaviest(matrix, count)
    return select(Ranking.plain(len(matrix), np.zeros(matrix.shape[1])), count, dense=matrix.__getitem__)[:2]


@kernel
def _select(
    start: int,
    stop: int,
    block: np.ndarray,
    left: Arrays,
    right: Arrays,
    bonus: Arrays,
    ranking: Ranking,
    out: Selection,
) -> None:
    """Fill rows `start` to `stop` of `out` from the gain block + left @ right, without forming that product."""
    step, bias, source_energy, target_energy, source_signature, target_signature = ranking
    m, count = len(bias), out.columns.shape[1]
    gain, extra = np.zeros(m, F), np.zeros(m, F)
    stamp, touched, ranks = np.full(m, -1, np.int32), np.arange(m + 1).astype(np.int32), np.empty(count, F)
    for i in range(start, stop):
        size = 0
        if len(block):
            row, size = block[i - start], m
            for k in range(m):
                gain[k], stamp[k] = row[k], i
        for a in range(left[0][i], left[0][i + 1]):
            fiber, x = left[1][a], left[2][a]
            for b in range(right[0][fiber], right[0][fiber + 1]):
                size = _visit(right[1][np.uint64(b)], i, stamp, touched, size)
                gain[np.uint32(right[1][np.uint64(b)])] += x * right[2][np.uint64(b)]
        for a in range(bonus[0][i], bonus[0][i + 1]):
            size = _visit(bonus[1][a], i, stamp, touched, size)
            out.listed[a] = gain[bonus[1][a]]
            extra[bonus[1][a]] += bonus[2][a]
        ranks[:] = -np.inf
        worst, floor = F(-np.inf if count else np.inf), F(np.inf if len(block) else 0)
        for t in range(size):
            c = np.uint32(touched[t])
            evidence = F(step) * gain[c]
            if len(block) and gain[c] < floor:
                floor = gain[c]
            if len(target_energy):
                evidence *= np.sqrt(F(2) / (source_energy[i] + target_energy[c]))
            evidence += extra[c]
            gain[c] = extra[c] = 0
            if evidence + bias[c] > worst:
                rank = evidence + bias[c] - _distance(source_signature, i, target_signature, c)
                if rank > worst:
                    worst = _insert(ranks, out.columns, out.evidence, i, rank, c, evidence)
        out.floor[i] = floor


@inline
def _visit(column: int, i: int, stamp: np.ndarray, touched: np.ndarray, size: int) -> int:
    # Writing first and counting after avoids a branch that no processor can predict.
    touched[np.uint64(size)] = column
    size += stamp[np.uint32(column)] != i
    stamp[np.uint32(column)] = i
    return size


@inline
def _distance(source: np.ndarray, i: int, target: np.ndarray, k: int | np.uint32) -> np.float32:
    total = F(0)
    for f in range(source.shape[1]):
        total += (source[i, f] - target[k, f]) * (source[i, f] - target[k, f])
    return np.sqrt(total)


@inline
def _insert(
    ranks: np.ndarray, columns: np.ndarray, values: np.ndarray, i: int, rank: float, column: np.uint32, value: float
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
                logits[c] = evidence[i, c] - _distance(signatures[0], i, signatures[1], columns[i, c])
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
