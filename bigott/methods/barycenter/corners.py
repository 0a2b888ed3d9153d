"""The best sharp plan from many items to a few."""

import numpy as np

from bigott.objectives.gain import Gain
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.exact import ArrayTable, ExactCosts
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.rounding import cheapest_plan
from bigott.plans.transport import Scope


def corner(polytope: Polytope, plan: Plan | None, gain: np.ndarray) -> Plan:
    """The plan with the greatest gain. Ties go to `plan` if that is sparse enough to be a vertex."""
    if polytope.loose(1):
        return labelled(polytope, gain.argmax(1))
    own = None if plan is None else plan.to_sparse()
    start = own.nonzero() if own is not None and own.nnz < sum(own.shape) else None
    return cheapest_plan(polytope, ExactCosts(gain.shape, (ArrayTable(gain, -1.0),)), Scope(start))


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
