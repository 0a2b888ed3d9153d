"""The best sharp plan from many items to a few."""

from __future__ import annotations

import numpy as np

from bigott.gradients.gain import Gain
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.solvers.vertex import best_vertex, plan_at

_DOUBTFUL = 1500
"""The simplex slows faster than the rows grow, so it gets only the closest calls."""
_PRICE_SWEEPS = 8


def corner(polytope: Polytope, plan: Plan | None, gain: np.ndarray) -> Plan:
    """The plan with the greatest gain. In small plans, ties go to `plan`."""
    if polytope.loose(1):
        return labelled(polytope, gain.argmax(1))
    if len(gain) > 2 * _DOUBTFUL and 1 < gain.shape[1] <= len(gain) // 50:
        return _tall_corner(polytope, gain)
    return _by_simplex(polytope, plan, gain)


def _by_simplex(polytope: Polytope, plan: Plan | None, gain: np.ndarray) -> Plan:
    if plan is None:
        plan = with_matrix(polytope, np.outer(polytope.source.weights, polytope.target.weights / polytope.mass))
    return plan_at(polytope, best_vertex(polytope, plan, as_gain(gain), None, rounds=100).basis)


def _tall_corner(polytope: Polytope, gain: np.ndarray) -> Plan:
    """At prices that nearly fill each column, most items have a clear favourite."""
    p, q = polytope.free
    net, count = _less_prices(gain, p, q), _DOUBTFUL
    labels, order = net.argmax(1), np.argsort(np.diff(np.partition(net, -2, axis=1)[:, -2:]).ravel())
    while (room := q - np.bincount(labels[order[count:]], p[order[count:]], len(q))).min() < 0:
        count *= 2
    matrix, doubtful = labelled(polytope, labels).matrix, order[:count]
    if p[doubtful].any():
        rest = Polytope(polytope.name, Items(p[doubtful]), Items(room))
        matrix[doubtful] = _by_simplex(rest, None, net[doubtful]).to_dense()
    return with_matrix(polytope, matrix)


def _less_prices(gain: np.ndarray, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Each column in turn gets the price at which the items that favour it just fill it."""
    net = np.array(gain.T, float, order="C")
    for column in list(range(len(q))) * _PRICE_SWEEPS:
        leads = net[column] - np.delete(net, column, axis=0).max(0)
        order = np.argsort(-leads)
        last = min(int(np.searchsorted(np.cumsum(p[order]), q[column])), len(p) - 2)
        net[column] -= leads[order[last : last + 2]].mean()
    return net.T


def labelled(polytope: Polytope, labels: np.ndarray) -> Plan:
    """The plan that sends each item whole to the column with its label."""
    matrix = np.zeros(polytope.shape)
    matrix[np.arange(len(labels)), labels] = polytope.source.weights
    return with_matrix(polytope, matrix)


def with_matrix(like: Plan | Polytope, matrix: np.ndarray) -> Plan:
    return DensePlan(matrix, like.source, Items(matrix.sum(0)))


def as_gain(matrix: np.ndarray) -> Gain:
    centred = matrix - matrix.mean(1, keepdims=True)
    return Gain(matrix.shape, np.ascontiguousarray(centred / (abs(centred).max() or 1.0), np.float32))
