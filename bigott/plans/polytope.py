"""The set that one plan must lie in: its marginals, and the pairs that are known or forbidden."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import ProblemError
from bigott.kernels.simplex import Basis, maximise
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.items import Items
from bigott.plans.ragged import from_rows, row_numbers, with_values
from bigott.plans.sparse import SparsePlan

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]

_DUST = 1e-13
"""Mass below this share of an item's weight is rounding error."""


@dataclass(frozen=True, eq=False)
class Polytope:
    """Solvers move the free part of a plan; `known` mass is added to it."""

    name: str
    source: Items
    target: Items
    known: csr_array | None = None
    forbidden: csr_array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), len(self.target)

    @cached_property
    def mass(self) -> float:
        return float(self.source.weights.sum())

    @cached_property
    def free(self) -> tuple[np.ndarray, np.ndarray]:
        """The marginals of the free part."""
        if self.known is None:
            return self.source.weights, self.target.weights
        return _remainder(self.source.weights, self.known.sum(1)), _remainder(self.target.weights, self.known.sum(0))

    def plan(self, free: np.ndarray | csr_array) -> Plan:
        """The plan with this free part. A dense one is changed in place."""
        if not isinstance(free, np.ndarray):
            return SparsePlan(free if self.known is None else free + self.known, self.source, self.target)
        if self.known is not None:
            free[self.known.nonzero()] += self.known.data
        return DensePlan(free, self.source, self.target)

    def free_part(self, matrix: csr_array) -> csr_array:
        if self.known is None:
            return matrix
        free = matrix - self.known
        free.data[free.data <= 1e-6 * self.source.weights[row_numbers(free)]] = 0
        free.eliminate_zeros()
        return free

    def complete(self, rows: np.ndarray, columns: np.ndarray, mass: np.ndarray) -> Plan:
        """A sparse plan on the marginals, from entries of a free part that falls short of them."""
        kept = mass > _DUST * self.source.weights[rows]
        entries = rows[kept], columns[kept], mass[kept]
        sums = (np.bincount(side, entries[2], length) for side, length in zip(entries, self.shape, strict=False))
        p, q = map(_remainder, self.free, sums)
        if p.any() and q.any():
            entries = _joined(entries, _north_west(p, q))
        order = np.lexsort(entries[1::-1])
        matrix = from_rows(entries[0][order], entries[1][order], entries[2][order], self.shape)
        matrix.sum_duplicates()
        return self.plan(matrix if self.forbidden is None else self._reroute(matrix, self.forbidden))

    def _reroute(self, matrix: csr_array, forbidden: csr_array) -> csr_array:
        """Move mass off forbidden pairs, while keeping as much as possible of the rest."""
        if not matrix.multiply(forbidden).count_nonzero():
            return matrix
        (n, m), (p, q), width, rng = self.shape, self.free, 8, np.random.default_rng(0)
        basis, arcs = Basis.empty(p, q), with_values(matrix, np.ones(matrix.nnz))
        needy = matrix.multiply(forbidden).nonzero()
        while True:
            # Arcs from the rows and to the columns that are still short, and some between any two.
            width = min(width, max(n, m))
            rows, columns = (np.unique(side)[: max(1, 2**22 // width)] for side in needy)
            rows, columns = (np.append(side, rng.integers(size, size=width)) for side, size in ((rows, n), (columns, m)))
            new = _joined(
                (np.repeat(rows, width), np.resize(rng.permutation(m), len(rows) * width)),
                (np.resize(rng.permutation(n), len(columns) * width), np.repeat(columns, width)),
            )
            arcs = arcs.maximum(csr_array((np.ones(len(new[0]), bool), new), shape=self.shape) * (1 - 0.25 / min(n, 1e5)))
            arcs -= arcs.multiply(forbidden)
            basis = maximise(arcs, basis, q, 1e-7)
            short = (basis.parent[:-1] == n + m) & (basis.flow[:-1] > 1e-9 * np.concatenate([p, q]))
            if not (short[:n].any() and short[n:].any()):
                rows, columns, mass = basis.pairs(n)
                kept = mass > _DUST * p[rows]
                return csr_array((mass[kept], (rows[kept], columns[kept])), shape=self.shape)
            if width == max(n, m):
                item = self.source.names(np.flatnonzero(short[:n]))[0]
                raise ProblemError(
                    f"No plan {self.name!r} has the given weights and avoids the forbidden pairs: source item {item} "
                    "has nowhere to send all of its mass."
                )
            width, needy = 8 * width, (np.flatnonzero(short[:n]), np.flatnonzero(short[n:]))

    def round(self, plan: Plan) -> Plan:
        """A plan exactly on the marginals, close to one that is nearly on them."""
        if self.known is not None or self.forbidden is not None or isinstance(plan, SparsePlan):
            free = self.free_part(plan.to_sparse())
            rows, columns, mass = row_numbers(free), free.indices, free.data
            for side, weights in zip((rows, columns), self.free, strict=True):
                mass = mass * _shrink(weights, np.bincount(side, mass, len(weights)))[side]
            return self.complete(rows, columns, mass)
        p, q = self.free
        matrix = plan.matrix * _shrink(p, plan.matrix.sum(1, dtype=float))[:, None].astype(np.float32)
        matrix *= _shrink(q, matrix.sum(0, dtype=float)).astype(np.float32)
        p, q = _remainder(p, matrix.sum(1, dtype=float)), _remainder(q, matrix.sum(0, dtype=float))
        if p.any() and q.any():
            rows, columns, mass = _north_west(p, q)
            matrix[rows, columns] += mass
        return self.plan(matrix)


def _remainder(weights: np.ndarray, used: np.ndarray) -> np.ndarray:
    left = weights - used
    return np.where(left > 1e3 * _DUST * weights, left, 0.0)


def _shrink(weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
    return np.minimum(weights / np.maximum(sums, 1e-300), 1.0)


def _joined(*parts: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _north_west(p: np.ndarray, q: np.ndarray) -> Entries:
    """Pair off two marginals in order."""
    row_ends, column_ends = np.cumsum(p), np.cumsum(q)
    ends = np.union1d(row_ends, column_ends)
    ends = ends[ends <= min(row_ends[-1], column_ends[-1])]
    mass = np.diff(ends, prepend=0.0)
    kept = mass > 1e-14 * ends[-1]
    return np.searchsorted(row_ends, ends[kept]), np.searchsorted(column_ends, ends[kept]), mass[kept]
