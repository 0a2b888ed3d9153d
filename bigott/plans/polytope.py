"""The set that one plan must lie in: its marginals, and the pairs that are known or forbidden."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import kl_div

from bigott.errors import ProblemError
from bigott.kernels.placement import like, on_host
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
    share: float | None = None
    """For a partial plan: the share of the mass that moves. The weights are then upper limits."""
    stiffness: tuple[float, float] | None = None
    """For an unbalanced plan: the price of each marginal's KL divergence from its weights."""
    scale: float | None = None
    """What stands for a mass of 1, where that is not the sum of the weights."""

    @property
    def sides(self) -> tuple[Items, Items]:
        return self.source, self.target

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), len(self.target)

    @property
    def balanced(self) -> bool:
        return self.share is None and self.stiffness is None

    def loose(self, side: int) -> bool:
        """Whether the source's (side 0) or the target's (side 1) marginal can move."""
        return self.share is not None or (self.stiffness is not None and self.stiffness[side] < np.inf)

    @cached_property
    def mass(self) -> float:
        return self.scale or float(min(side.weights.sum() for side in self.sides))

    @cached_property
    def free(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights that are left for the free part."""
        if self.known is None:
            return self.source.weights, self.target.weights
        return _remainder(self.source.weights, self.known.sum(1)), _remainder(self.target.weights, self.known.sum(0))

    @property
    def moved(self) -> float:
        """The mass of the free part."""
        return max((self.share or 1.0) * self.mass - (0.0 if self.known is None else self.known.sum()), 0.0)

    def at(self, rows: np.ndarray, columns: np.ndarray) -> Polytope:
        """The balanced plans whose free part has these marginals."""
        if self.known is not None:
            rows, columns = rows + self.known.sum(1), columns + self.known.sum(0)
        source, target = (
            Items(sums, side.ids, side.weights) for sums, side in zip((rows, columns), self.sides, strict=True)
        )
        return Polytope(self.name, source, target, self.known, self.forbidden, scale=self.mass)

    def around(self, plan: Plan) -> Polytope:
        """The balanced plans within this set whose marginals are those of `plan`, or as near as is allowed."""
        if self.balanced:
            return self
        free = plan.matrix if self.known is None else self.free_part(plan.to_sparse())
        sums = (on_host(free.sum(axis, dtype=float)) for axis in (1, 0))
        return self.at(
            *(self.marginal(side, np.log(np.maximum(total, 1e-300)), 0.0) for side, total in enumerate(sums))
        )

    def marginal(self, side: int, logarithms: np.ndarray, pull: float) -> np.ndarray:
        """The free part's marginal after a projection, from the logarithms of its sums before it.

        `pull` is the strength of a penalty of stiffness 1, beside that of staying near those sums.
        """
        weights = self.free[side]
        if not self.loose(side) or not weights.any():
            return weights
        if self.stiffness is None:
            return _capped(logarithms, weights, self.moved)
        held = 1 - 1 / (1 + self.stiffness[side] * pull)
        logits = np.where(weights > 0, held * np.log(np.maximum(weights, 1e-300)) + (1 - held) * logarithms, -np.inf)
        sums = np.exp(logits - logits.max())
        return sums * (self.moved / sums.sum())

    def divergence(self, plan: Plan) -> float:
        """The sum of each marginal's KL divergence from its weights, times its stiffness."""
        priced = zip(self.stiffness or (), plan.sides, self.sides, strict=False)
        return (
            sum(price * kl_div(own.weights, given.weights).sum() for price, own, given in priced if price < np.inf)
            / self.mass
        )

    def plan(self, free: np.ndarray | csr_array) -> Plan:
        """The plan with this free part. A dense one is changed in place."""
        if isinstance(free, csr_array):
            return SparsePlan(free if self.known is None else free + self.known, self.source, self.target)
        if self.known is not None:
            free[cells_of(self.known, free)] += like(self.known.data.astype(free.dtype), free)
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
        entries: tuple[np.ndarray, ...] = rows[kept], columns[kept], mass[kept]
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
            rows, columns = (
                np.append(side, rng.integers(size, size=width)) for side, size in ((rows, n), (columns, m))
            )
            new = _joined(
                (np.repeat(rows, width), np.resize(rng.permutation(m), len(rows) * width)),
                (np.resize(rng.permutation(n), len(columns) * width), np.repeat(columns, width)),
            )
            arcs = arcs.maximum(
                csr_array((np.ones(len(new[0]), bool), new), shape=self.shape) * (1 - 0.25 / min(n, 1e5))
            )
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

    def _topped_up(self, free: csr_array) -> Plan:
        """Complete a soft plan around the forbidden pairs, giving up as little of it as leaves room for that."""
        for kept in 0.9999, 0.999, 0.99, 0.9, 0.5:
            p, q = (weights - kept * free.sum(1 - side) for side, weights in enumerate(self.free))
            with suppress(ProblemError):
                return self.plan(
                    kept * free + Polytope(self.name, Items(p), Items(q), None, self.forbidden).any().matrix
                )
        return self.any()

    def any(self) -> Plan:
        """Some plan in the set. It is an error if there is none."""
        return self.complete(np.empty(0, int), np.empty(0, int), np.empty(0))

    def round(self, plan: Plan) -> Plan:
        """A plan exactly on the marginals, close to one that is nearly on them."""
        plan = plan.placed(gpu=False)
        if not self.balanced:
            return self.around(plan).round(plan)
        if self.known is not None or self.forbidden is not None or isinstance(plan, SparsePlan):
            free = self.free_part(plan.to_sparse())
            rows, columns, mass = row_numbers(free), free.indices, free.data
            for side, weights in zip((rows, columns), self.free, strict=True):
                mass = mass * _shrink(weights, np.bincount(side, mass, len(weights)))[side]
            if self.forbidden is not None and isinstance(plan, DensePlan):
                return self._topped_up(with_values(free, mass))
            return self.complete(rows, columns, mass)
        p, q = self.free
        matrix = plan.matrix * _shrink(p, plan.matrix.sum(1, dtype=float))[:, None].astype(np.float32)
        matrix *= _shrink(q, matrix.sum(0, dtype=float)).astype(np.float32)
        p, q = _remainder(p, matrix.sum(1, dtype=float)), _remainder(q, matrix.sum(0, dtype=float))
        if p.any() and q.any():
            rows, columns, mass = _north_west(p, q)
            matrix[rows, columns] += mass
        return self.plan(matrix)


def cells_of(pairs: csr_array, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pairs as an index into a dense matrix."""
    return tuple(like(side, matrix) for side in pairs.nonzero())


def _remainder(weights: np.ndarray, used: np.ndarray) -> np.ndarray:
    left = weights - used
    return np.where(left > 1e3 * _DUST * weights, left, 0.0)


def _capped(logarithms: np.ndarray, limits: np.ndarray, mass: float) -> np.ndarray:
    """min(limits, c * exp(logarithms)), with the c that gives it this mass."""
    if mass >= limits.sum() * (1 - 1e-12):
        return limits
    sums = np.exp(np.maximum(logarithms - logarithms.max(), -200)) * (limits > 0)
    fills = limits / np.maximum(sums, 1e-300)  # The c at which each item is full.
    order = np.argsort(fills)
    full, rest = np.cumsum(limits[order]) - limits[order], np.cumsum(sums[order][::-1])[::-1]
    first = np.argmax(full + fills[order] * rest >= mass)
    return np.minimum(limits, sums * ((mass - full[first]) / rest[first]))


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
