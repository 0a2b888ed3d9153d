"""The best plan for a given gradient: exact linear transport, on costs, on a gain, or on candidates from one."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.selection import Ranking
from bigott.kernels.simplex import Basis
from bigott.objectives.gain import Gain
from bigott.objectives.pairs import Product
from bigott.plans.base import Plan
from bigott.plans.exact import ArrayTable, ExactCosts, Pairs, Table
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import entries_at, from_padded, row_numbers, with_values
from bigott.plans.rounding import cheapest_plan
from bigott.plans.shortlisted import best_choice
from bigott.plans.sparse import SparsePlan
from bigott.plans.transport import Scope, guessed_prices

F = np.float32

_WIDTH = 12
_ROUNDS = 2
"""Shortlists for one step of a problem that is not linear, whose next gradient will differ anyway."""
_ROUNDING = 2e-7
_INERTIA = 1e-5
"""Among candidates, a plan's own pairs get this share of the range of gains on top, so that ties leave it as it is."""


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
    if gain.without_shifts()[0].sparse or not room:
        return _on_candidates(polytope, plan, gain, basis)
    matrix = gain.to_dense(gain.gpu)
    gained, own = Gain(gain.shape, matrix).inner(plan), _own(plan)
    costs = ExactCosts(gain.shape, (ArrayTable(matrix, -1.0),))
    return _priced(polytope, plan, costs, Scope(_pairs(own), rounds=_ROUNDS))._replace(gained=gained)


def final_vertex(polytope: Polytope, plan: Plan, gain: Gain, room: bool) -> Vertex:
    """The best vertex of all, for a gain that the plan does not change."""
    gain = Gain(gain.shape, gain.to_dense(gain.gpu)) if room else gain
    tables: list[Table] = [Product(-left.astype(float), right.astype(float)) for left, right in gain.factors]
    tables += [] if gain.dense is None else [ArrayTable(gain.dense, -1.0)]
    costs = ExactCosts(gain.shape, tuple(tables))
    for left, right in gain.products:
        costs += ExactCosts(gain.shape, entries=-(left @ right).astype(float))
    return _priced(polytope, plan, costs, Scope())._replace(gained=gain.inner(plan))


def cheapest_vertex(polytope: Polytope, plan: Plan, costs: ExactCosts, proposer: Gain | None = None) -> Vertex:
    """Only the pairs that a `proposer` ranks best are priced. Without one, there must be room for all."""
    own = _own(plan)
    if proposer is None:
        return _priced(polytope, plan, costs, Scope(_pairs(own), rounds=_ROUNDS, hold=True))
    earned = own.data * proposer.propose(Ranking.plain(own.shape[0], np.zeros(own.shape[1])), 0, plan, own).listed
    prices = guessed_prices(own.indices, earned, plan.target.weights)
    columns = proposer.propose(_ranking(polytope, prices), _WIDTH, plan).columns
    return _priced(polytope, plan, costs, Scope(_pairs(own), (np.nonzero(columns >= 0)[0], columns[columns >= 0])))


def _priced(polytope: Polytope, plan: Plan, costs: ExactCosts, scope: Scope) -> Vertex:
    corner = cheapest_plan(polytope, costs, scope)
    if isinstance(plan, SparsePlan):
        # Pairs that stay are left out of the sum, since one of them may outweigh all the others.
        return Vertex(lambda: corner, math.nan, costs.inner(plan.matrix - corner.matrix))
    return Vertex(lambda: corner, math.nan, costs.inner(plan.matrix) - costs.inner(corner.matrix))


def nearest_vertex(polytope: Polytope, plan: Plan) -> Plan:
    """The vertex that has most mass in common with a plan. An unbalanced plan keeps its marginals."""
    polytope = polytope if polytope.stiffness is None else polytope.around(plan)
    gain = polytope.free_part(plan.heaviest(_WIDTH))
    p, q = polytope.free
    gain = with_values(gain, gain.data / np.maximum(np.minimum(p[row_numbers(gain)], q[gain.indices]), 1e-30))
    return best_choice(polytope, gain, (np.zeros(len(p)), np.zeros(len(q))), None, _ROUNDING).plan(polytope)


def _own(plan: Plan) -> csr_array:
    return plan.matrix if isinstance(plan, SparsePlan) else plan.heaviest(_WIDTH)


def _pairs(matrix: csr_array) -> Pairs:
    return row_numbers(matrix), matrix.indices


def _ranking(polytope: Polytope, prices: np.ndarray) -> Ranking:
    return Ranking.plain(polytope.shape[0], np.where(polytope.free[1] > 0, -prices, -np.inf))


def _on_candidates(polytope: Polytope, plan: Plan, gain: Gain, basis: Basis | None) -> Vertex:
    n, m = polytope.shape
    own, (gain, row_gains, column_gains) = _own(plan), gain.without_shifts()
    listed, prices = with_values(own, np.ones(own.nnz)), np.zeros(m)
    # A basis of another size is from a checkpoint in which a partial plan has one more row and column.
    basis = basis if basis is not None and len(basis.dual) == n + m + 1 else None
    if basis is not None:
        rows, columns, _ = basis.pairs(n)
        listed, prices = listed + csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, m)), basis.dual[n:-1]
    if polytope.forbidden is not None:
        listed = listed - 4 * polytope.forbidden
    listed = listed.sorted_indices()
    best = gain.propose(_ranking(polytope, prices), _WIDTH, plan, with_values(listed, np.full(listed.nnz, -np.inf, F)))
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
    terms = row_gains + best.floor, column_gains
    if polytope.share is not None:
        own_gains = own_gains + terms[0][rows] + terms[1][listed.indices]
    choice = best_choice(polytope, arcs, terms, basis, _ROUNDING * span)
    return Vertex(partial(choice.plan, polytope), gained, choice.gained - float(own_gains @ mass), choice.basis)
