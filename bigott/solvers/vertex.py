"""The plan with the greatest gain: exact linear transport, on the whole gain or on candidates from it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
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
INERTIA = 1e-5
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
    if math.prod(polytope.shape) <= _WHOLE:
        return _on_whole(polytope, plan, gain.to_dense(), basis)
    for _ in range(rounds):
        vertex = _on_candidates(polytope, plan, gain, basis)
        basis = vertex.basis
        if vertex.optimal:
            break
    return vertex


def nearest_vertex(polytope: Polytope, plan: Plan) -> Plan:
    """The vertex that has most mass in common with a plan."""
    gain = polytope.free_part(plan.heaviest(_WIDTH))
    p, q = polytope.free
    gain = with_values(gain, gain.data / np.maximum(np.minimum(p[row_numbers(gain)], q[gain.indices]), 1e-30))
    return polytope.complete(*maximise(gain, Basis.empty(p, q), q, _ROUNDING).pairs(len(p)))


def _on_whole(polytope: Polytope, plan: Plan, matrix: np.ndarray, basis: Basis | None) -> Vertex:
    p, q = polytope.free
    if isinstance(plan, SparsePlan):
        pairs, mass = (row_numbers(plan.matrix), plan.matrix.indices), plan.matrix.data
    else:
        pairs, mass = (slice(None), slice(None)), plan.matrix
    gained = float((matrix[pairs] * mass).sum(dtype=float))
    # Shifting rows and columns changes no choice. It makes every pair beat the root, and guesses the dual values.
    matrix -= matrix.mean(0)
    matrix -= matrix.min(1, keepdims=True)
    span = float(matrix.max()) or 1.0
    matrix[pairs] += (INERTIA * span / mass.max()) * mass
    if polytope.forbidden is not None:
        matrix += F(8 * span)
        matrix[polytope.forbidden.nonzero()] = -span
    current = float((matrix[pairs] * mass).sum(dtype=float))
    if polytope.known is not None:
        current -= float(matrix[polytope.known.nonzero()] @ polytope.known.data)
    basis = maximise(matrix, basis or Basis.empty(p, q), q, _ROUNDING * float(matrix.max() or 1.0))
    return Vertex(basis, gained, _attained(basis, p, q) - current, optimal=True)


def _on_candidates(polytope: Polytope, plan: Plan, gain: Gain, basis: Basis | None) -> Vertex:
    (p, q), (n, m) = polytope.free, polytope.shape
    own = plan.matrix if isinstance(plan, SparsePlan) else plan.heaviest(_WIDTH)
    listed = with_values(own, np.ones(own.nnz))
    if basis is not None:
        rows, columns, _ = basis.pairs(n)
        listed = listed + csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, m))
    if polytope.forbidden is not None:
        listed = listed - 4 * polytope.forbidden
    listed = listed.sorted_indices()
    prices = np.zeros(m) if basis is None else basis.dual[n:-1]
    ranking = Ranking.plain(n, np.where(q > 0, -prices, -np.inf))
    best = gain.select(ranking, min(_WIDTH, m), with_values(listed, np.full(listed.nnz, -np.inf, F)))
    rows = row_numbers(listed)
    mass = own[rows, listed.indices] if listed.nnz else np.empty(0)
    gained = float(best.listed @ mass)
    span = float(max(abs(best.evidence).max(), abs(best.listed).max(initial=0))) or 1.0
    # A pair that is not listed gains at least the row's floor, which is what the root stands for.
    own_gains = best.listed - best.floor[rows] + (INERTIA * span / mass.max(initial=1e-30)) * mass
    arcs = from_padded(best.columns, best.evidence - best.floor[:, None], best.columns >= 0, m)
    arcs = arcs + with_values(listed, np.where(listed.data > 0, own_gains, 0))
    if polytope.known is not None and listed.nnz:
        mass = mass - polytope.known[rows, listed.indices]
    moved = maximise(arcs, basis or Basis.empty(p, q), q, _ROUNDING * span)
    optimal = basis is not None and abs(moved.dual - basis.dual).max() <= 4 * _ROUNDING * span
    return Vertex(moved, gained, _attained(moved, p, q) - float(own_gains @ mass), optimal)


def _attained(basis: Basis, p: np.ndarray, q: np.ndarray) -> float:
    return float(basis.dual[: len(p)] @ p + basis.dual[len(p) : -1] @ q)
