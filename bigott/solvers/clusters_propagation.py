"""Classes for a plan's target items, from those of its source items."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.solvers.barycenter_corners import corner
from bigott.solvers.clusters import labels_of


def propagate(plan: Plan, members: csr_array, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's class, and the share of its labelled mass that comes from each class.

    In a soft plan the largest class sends most to every target. So the classes keep the proportions that they have in
    the source, as the plan's mass does, and take the targets that favour them most. `known` is a class or -1.
    """
    votes = plan.push(members.toarray())
    shares = votes / np.maximum(votes.sum(1, keepdims=True), 1e-300)
    totals, targets = votes.sum(0), len(votes)
    polytope = Polytope("classes", Items(np.ones(targets)), Items(totals * (targets / totals.sum())))
    return np.where(known < 0, labels_of(corner(polytope, None, shares)), known), shares
