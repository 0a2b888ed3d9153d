"""The best plan for a given gradient: exact linear transport, on costs, on a gain, or on candidates from one."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from bigott.gradients.gain import Gain
from bigott.kernels.selection import Ranking
from bigott.kernels.simplex import Basis, maximise
from bigott.plans.base import Plan
from bigott.plans.exact import ArrayTable, ExactCosts, Pairs
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import entries_at, from_padded, row_numbers, with_values
from bigott.plans.rounding import cheapest_plan, completed
from bigott.plans.sparse import SparsePlan
from bigott.plans.ties import tie_orders
from bigott.plans.transport import WHOLE, Scope

F = np.float32

_WIDTH = 12
_ROUNDS = 2
"""Shortlists for one step of a problem that is not linear, whose next gradient will differ anyway."""
_ROUNDING = 2e-7
_INERTIA = 1e-5
"""A share of the range of gains that a plan's own pairs get on top, so that ties leave the plan as it is."""


class Vertex(NamedTuple):
    plan: Callable[[], Plan]
    gained: float
    """The inner product of the gain with the plan that it was taken at."""
    gap: float
    """How much greater the inner product is at the vertex."""
    basis: Basis | None = None
    """Where a search among candidates can start next time."""


def best_vertex(polytope: Polytope, plan: Plan, gain: Gain, basis: Basis | None, room: bool) -> Vertex:
    """`room` says that the gain may be made dense."""
    if math.prod(polytope.shape) > WHOLE and (gain.without_shifts()[0].sparse or not room):
        return _on_candidates(polytope, plan, gain, basis)
    matrix = gain.to_dense()
    gained, own = Gain(gain.shape, matrix).inner(plan), _own(plan)
    if isinstance(plan, SparsePlan):
        matrix[row_numbers(own), own.indices] += (_INERTIA * np.ptp(matrix) / own.data.max()) * own.data
    costs = ExactCosts(gain.shape, (ArrayTable(matrix, -1.0),))
    return _priced(polytope, plan, costs, Scope(_pairs(own), rounds=_ROUNDS))._replace(gained=gained)


def cheapest_vertex(polytope: Polytope, plan: Plan, costs: ExactCosts, proposer: Gain | None = None) -> Vertex:
    """Only the pairs that a `proposer` ranks best are priced. Without one, there must be room for all."""
    own = _own(plan)
    if proposer is None:
        return _priced(polytope, plan, costs, Scope(_pairs(own), rounds=_ROUNDS, hold=True))
    earned = own.data * proposer.select(Ranking.plain(own.shape[0], np.zeros(own.shape[1])), 0, own).listed
    prices = np.bincount(own.indices, earned, own.shape[1]) / np.maximum(2 * plan.target.weights, 1e-30)
    columns = proposer.select(_ranking(polytope, prices), _WIDTH).columns
    return _priced(polytope, plan, costs, Scope(_pairs(own), (np.nonzero(columns >= 0)[0], columns[columns >= 0])))


def _priced(polytope: Polytope, plan: Plan, costs: ExactCosts, scope: Scope) -> Vertex:
    corner = cheapest_plan(polytope, costs, scope)
    if isinstance(plan, SparsePlan):
        # Pairs that stay are left out of the sum, since one of them may outweigh all the others.
        return Vertex(lambda: corner, math.nan, costs.inner(plan.matrix - corner.matrix))
    return Vertex(lambda: corner, math.nan, costs.inner(plan.to_dense()) - costs.inner(corner.matrix))


def nearest_vertex(polytope: Polytope, plan: Plan) -> Plan:
    """The vertex that has most mass in common with a plan. An unbalanced plan keeps its marginals."""
    polytope = polytope if polytope.stiffness is None else polytope.around(plan)
    gain = polytope.free_part(plan.heaviest(_WIDTH))
    p, q = polytope.free
    gain = with_values(gain, gain.data / np.maximum(np.minimum(p[row_numbers(gain)], q[gain.indices]), 1e-30))
    arcs = _bordered(polytope, gain, np.full(len(p), 4.0), np.full(len(q), 4.0))
    return _plan_at(polytope, _solved(polytope, arcs, None, _ROUNDING)[0])


def _own(plan: Plan) -> csr_array:
    return plan.matrix if isinstance(plan, SparsePlan) else plan.heaviest(_WIDTH)


def _pairs(matrix: csr_array) -> Pairs:
    return row_numbers(matrix), matrix.indices


def _ranking(polytope: Polytope, prices: np.ndarray) -> Ranking:
    return Ranking.plain(polytope.shape[0], np.where(polytope.free[1] > 0, -prices, -np.inf))


def _plan_at(polytope: Polytope, basis: Basis) -> Plan:
    n, m = polytope.shape
    if polytope.share is None:
        return completed(polytope, basis.pairs(n))
    rows, columns, mass = basis.pairs(n + 1)
    unmoved = np.bincount(rows, mass * (columns == m), n + 1)[:n], np.bincount(columns, mass * (rows == n), m + 1)[:m]
    p, q = (
        np.where(left < (1 - 1e-9) * own, own - left, 0.0) for own, left in zip(polytope.free, unmoved, strict=True)
    )
    real = (rows < n) & (columns < m)
    return completed(polytope, (rows[real], columns[real], mass[real]), polytope.at(p, q))


def _solved(polytope: Polytope, gain: csr_array, basis: Basis | None, tolerance: float) -> tuple[Basis, float]:
    """The best basis, and its inner product with the gain."""
    p, q = polytope.free
    if polytope.share is not None:
        p, q = np.append(p, max(q.sum() - polytope.moved, 0.0)), np.append(q, max(p.sum() - polytope.moved, 0.0))
    basis = maximise(gain, basis or Basis.empty(p, q), q, tie_orders(polytope.seed, gain.shape), tolerance)
    return basis, float(basis.dual[: len(p)] @ p + basis.dual[len(p) : -1] @ q)


def _bordered(polytope: Polytope, arcs: csr_array, last_column: np.ndarray, last_row: np.ndarray) -> csr_array:
    """A partial plan gets one more row and one more column, which take the mass that does not move."""
    if polytope.share is None:
        return arcs
    border = csr_array(last_column[:, None]), csr_array(last_row[None])
    return scipy.sparse.block_array([[arcs, border[0]], [border[1], None]], format="csr")


def _unmoved_gain(polytope: Polytope, plan: Plan, last_column: np.ndarray, last_row: np.ndarray) -> float:
    if polytope.share is None:
        return 0.0
    rows, columns = (given.weights - own.weights for given, own in zip(polytope.sides, plan.sides, strict=True))
    return float((rows * last_column).sum() + (columns * last_row).sum())


def _on_candidates(polytope: Polytope, plan: Plan, gain: Gain, basis: Basis | None) -> Vertex:
    n, m = polytope.shape
    own, (gain, row_gains, column_gains) = _own(plan), gain.without_shifts()
    listed, prices = with_values(own, np.ones(own.nnz)), -column_gains
    if basis is not None:
        first = n + (polytope.share is not None)
        rows, columns, _ = basis.pairs(first)
        real, prices = (rows < n) & (columns < m), basis.dual[first : first + m]
        listed = listed + csr_array((np.ones(real.sum()), (rows[real], columns[real])), shape=(n, m))
    if polytope.forbidden is not None:
        listed = listed - 4 * polytope.forbidden
    listed = listed.sorted_indices()
    best = gain.select(_ranking(polytope, prices), _WIDTH, with_values(listed, np.full(listed.nnz, -np.inf, F)))
    rows = row_numbers(listed)
    mass = entries_at(own, rows, listed.indices)
    gained = float((best.listed + row_gains[rows] + column_gains[listed.indices]) @ mass)
    span = float(max(abs(best.evidence).max(), abs(best.listed).max(initial=0))) or 1.0
    # A pair that is not listed gains at least the row's floor, which is what the root stands for.
    own_gains = best.listed - best.floor[rows] + (_INERTIA * span / mass.max(initial=1e-30)) * mass
    arcs = from_padded(best.columns, best.evidence - best.floor[:, None], best.columns >= 0, m)
    arcs = arcs + with_values(listed, np.where(listed.data > 0, own_gains, 0))
    if polytope.known is not None:
        mass = mass - entries_at(polytope.known, rows, listed.indices)
    # Mass that stays forgoes what its whole row or column gains. It must still gain more than the root offers, or more
    # than the plan's share would move.
    row_gains = row_gains + best.floor
    lift = 0.0 if polytope.share is None else 2 * (span + float(abs(row_gains).max() + abs(column_gains).max()))
    staying = lift - row_gains, lift - column_gains
    moved, attained = _solved(polytope, _bordered(polytope, arcs, *staying), basis, _ROUNDING * (span + lift))
    current = float(own_gains @ mass) + _unmoved_gain(polytope, plan, *staying)
    return Vertex(partial(_plan_at, polytope, moved), gained, attained - current, moved)
