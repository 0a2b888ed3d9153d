"""The plan with the greatest gain: exact linear transport, on the whole gain or on candidates from it.

A partial plan gets one more row and one more column, which take the mass that does not move.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from bigott.gradients.gain import Gain
from bigott.kernels.selection import Ranking
from bigott.kernels.simplex import Basis, maximise
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import from_padded, row_numbers, with_values
from bigott.plans.sparse import SparsePlan

F = np.float32

_WHOLE = 2**19
"""Gains with more cells than this are searched by candidates."""
_WIDTH = 12
_ROUNDING = 2e-7
_INERTIA = 1e-5
"""A share of the range of gains that a plan's own pairs get on top, so that ties leave the plan as it is."""


class Vertex(NamedTuple):
    basis: Basis
    gained: float
    """The inner product of the gain with the plan that it was taken at."""
    gap: float
    """How much greater the inner product is at the vertex."""
    optimal: bool
    """Whether no other pair could widen the gap."""


def best_vertex(polytope: Polytope, plan: Plan, gain: Gain, basis: Basis | None, rounds: int = 1) -> Vertex:
    """`rounds` limits how often candidates are chosen afresh, by the dual values of the last choice."""
    if math.prod(polytope.shape) <= _WHOLE or polytope.shape[1] <= _WIDTH:
        return _on_whole(polytope, plan, gain.to_dense(), basis)
    for _ in range(rounds):
        vertex = _on_candidates(polytope, plan, gain, basis)
        basis = vertex.basis
        if vertex.optimal:
            break
    return vertex


def nearest_vertex(polytope: Polytope, plan: Plan) -> Plan:
    """The vertex that has most mass in common with a plan. An unbalanced plan keeps its marginals."""
    polytope = polytope if polytope.stiffness is None else polytope.around(plan)
    gain = polytope.free_part(plan.heaviest(_WIDTH))
    p, q = polytope.free
    gain = with_values(gain, gain.data / np.maximum(np.minimum(p[row_numbers(gain)], q[gain.indices]), 1e-30))
    arcs = _bordered(polytope, gain, np.full(len(p), 4.0), 4.0)
    return plan_at(polytope, _solved(polytope, arcs, None, _ROUNDING)[0])


def plan_at(polytope: Polytope, basis: Basis) -> Plan:
    n, m = polytope.shape
    if polytope.share is None:
        return polytope.complete(*basis.pairs(n))
    rows, columns, mass = basis.pairs(n + 1)
    unmoved = np.bincount(rows, mass * (columns == m), n + 1)[:n], np.bincount(columns, mass * (rows == n), m + 1)[:m]
    p, q = (
        np.where(left < (1 - 1e-9) * own, own - left, 0.0) for own, left in zip(polytope.free, unmoved, strict=True)
    )
    real = (rows < n) & (columns < m)
    return polytope.at(p, q).complete(rows[real], columns[real], mass[real])


def _solved(
    polytope: Polytope, gain: np.ndarray | csr_array, basis: Basis | None, tolerance: float
) -> tuple[Basis, float]:
    """The best basis, and its inner product with the gain."""
    p, q = polytope.free
    if polytope.share is not None:
        p, q = np.append(p, max(q.sum() - polytope.moved, 0.0)), np.append(q, max(p.sum() - polytope.moved, 0.0))
    basis = maximise(gain, basis or Basis.empty(p, q), q, tolerance)
    return basis, float(basis.dual[: len(p)] @ p + basis.dual[len(p) : -1] @ q)


def _bordered(polytope: Polytope, arcs: csr_array, last_column: np.ndarray, last_row: float) -> csr_array:
    if polytope.share is None:
        return arcs
    border = csr_array(last_column[:, None]), csr_array(np.full((1, arcs.shape[1]), last_row))
    return scipy.sparse.block_array([[arcs, border[0]], [border[1], None]], format="csr")


def _unmoved_gain(polytope: Polytope, plan: Plan, last_column: np.ndarray, last_row: np.ndarray | float) -> float:
    if polytope.share is None:
        return 0.0
    rows, columns = (given.weights - own.weights for given, own in zip(polytope.sides, plan.sides, strict=True))
    return float((rows * last_column).sum() + (columns * last_row).sum())


def _on_whole(polytope: Polytope, plan: Plan, matrix: np.ndarray, basis: Basis | None) -> Vertex:
    n, m = polytope.shape
    pairs: tuple[Any, Any]
    if isinstance(plan, SparsePlan):
        pairs, mass = (row_numbers(plan.matrix), plan.matrix.indices), plan.matrix.data
    else:
        pairs, mass = (slice(n), slice(m)), plan.matrix
    gained = float((matrix[pairs] * mass).sum(dtype=float))
    barred = [] if polytope.forbidden is None else [polytope.forbidden.nonzero()]
    if polytope.share is not None:
        matrix, barred = np.pad(matrix, (0, 1), constant_values=matrix.mean()), [*barred, (n, m)]
    # Shifting rows and columns changes no choice. It makes every pair beat the root, and guesses the dual values.
    matrix -= matrix.mean(0)
    matrix -= matrix.min(1, keepdims=True)
    span = float(matrix.max()) or 1.0
    if isinstance(plan, SparsePlan):
        matrix[pairs] += (_INERTIA * span / mass.max()) * mass
    if barred:
        matrix += F(8 * span)
    for cells in barred:
        matrix[cells] = -span
    current = float((matrix[pairs] * mass).sum(dtype=float)) + _unmoved_gain(
        polytope, plan, matrix[:n, -1], matrix[-1, :m]
    )
    if polytope.known is not None:
        current -= float(matrix[polytope.known.nonzero()] @ polytope.known.data)
    basis, attained = _solved(polytope, matrix, basis, _ROUNDING * float(matrix.max() or 1.0))
    return Vertex(basis, gained, attained - current, optimal=True)


def _on_candidates(polytope: Polytope, plan: Plan, gain: Gain, basis: Basis | None) -> Vertex:
    n, m = polytope.shape
    own = plan.matrix if isinstance(plan, SparsePlan) else plan.heaviest(_WIDTH)
    listed, prices = with_values(own, np.ones(own.nnz)), np.zeros(m)
    if basis is not None:
        first = n + (polytope.share is not None)
        rows, columns, _ = basis.pairs(first)
        real, prices = (rows < n) & (columns < m), basis.dual[first : first + m]
        listed = listed + csr_array((np.ones(real.sum()), (rows[real], columns[real])), shape=(n, m))
    elif gain.dense is not None and isinstance(plan, SparsePlan):
        # If the plan is about right, the two items of each of its pairs have about equal shares in the pair's gain.
        earned = own.data * gain.dense[row_numbers(own), own.indices]
        prices = np.bincount(own.indices, earned, m) / np.maximum(2 * plan.target.weights, 1e-30)
    if polytope.forbidden is not None:
        listed = listed - 4 * polytope.forbidden
    listed = listed.sorted_indices()
    ranking = Ranking.plain(n, np.where(polytope.free[1] > 0, -prices, -np.inf))
    best = gain.select(ranking, _WIDTH, with_values(listed, np.full(listed.nnz, -np.inf, F)))
    rows = row_numbers(listed)
    mass = own[rows, listed.indices] if listed.nnz else np.empty(0)
    gained = float(best.listed @ mass)
    span = float(max(abs(best.evidence).max(), abs(best.listed).max(initial=0))) or 1.0
    # A pair that is not listed gains at least the row's floor, which is what the root stands for.
    own_gains = best.listed - best.floor[rows] + (_INERTIA * span / mass.max(initial=1e-30)) * mass
    arcs = from_padded(best.columns, best.evidence - best.floor[:, None], best.columns >= 0, m)
    arcs = arcs + with_values(listed, np.where(listed.data > 0, own_gains, 0))
    if polytope.known is not None and listed.nnz:
        mass = mass - polytope.known[rows, listed.indices]
    # Mass that stays must gain more than the root offers, or more than the plan's share would move.
    lift = 0.0 if polytope.share is None else 2 * (span + float(abs(best.floor).max()))
    tolerance = _ROUNDING * (span + lift)
    moved, attained = _solved(polytope, _bordered(polytope, arcs, lift - best.floor, lift), basis, tolerance)
    current = float(own_gains @ mass) + _unmoved_gain(polytope, plan, lift - best.floor, lift)
    optimal = basis is not None and abs(moved.dual - basis.dual).max() <= 4 * tolerance
    return Vertex(moved, gained, attained - current, optimal)
