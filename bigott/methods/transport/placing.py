"""The plan that two sides' places in one frame imply."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from bigott.kernels.neighbours import nearest_by_tree
from bigott.matching.chances import Chances
from bigott.matching.frames.frame import Pairs
from bigott.matching.frames.spaces import Spaces
from bigott.matching.identities import likeliest
from bigott.methods.transport import matches
from bigott.plans.base import Plan
from bigott.plans.nearest import nearest_plan
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import from_rows, row_numbers, with_values
from bigott.plans.rounding import rounded

_AXES = 8
"""Mass that has no partner goes by the leading axes alone, which a tree can search."""
_REFITS = 4
_TOLERANCE = 0.05
"""The frame itself is less exact than this."""
_NEIGHBOURS, _SHARE, _MOST_ENTRIES = 32, 5, 2**22
"""Among how many targets a source's mass is spread, as far as the plan stays within about so many entries."""


def plan_in(polytope: Polytope, points: tuple[np.ndarray, np.ndarray], chances: Chances | None) -> Plan:
    """Partners get all the mass that they can take, and the rest goes as short a way as it can."""
    if chances is not None and polytope.share is not None:
        return matches.likeliest_plan(polytope, chances)
    if chances is not None:
        partners, (p, q) = likeliest(chances, polytope.shape[1], polytope.seed), polytope.free
        rows = np.flatnonzero(partners >= 0)
        paired = from_rows(rows, partners[rows], np.minimum(p[rows], q[partners[rows]]), polytope.shape)
        polytope = replace(polytope, known=polytope.plan(paired).matrix)
    source, target = (np.ascontiguousarray(side[:, :_AXES]) for side in points)
    return nearest_plan(polytope, source, target, _TOLERANCE)


def soft_plan(polytope: Polytope, spaces: Spaces, pairs: Pairs) -> Plan:
    """For two samples of a surface. Where it is rough, a soft plan makes a steadier frame than single pairs do."""
    for _ in range(_REFITS if spaces.rough else 1):
        points = spaces.everywhere(pairs)
        plan = _spread_out(polytope, plan_in(polytope, points, None), points[1])
        pairs = Pairs(row_numbers(plan.matrix), plan.matrix.indices, plan.matrix.data)
    return plan


def _spread_out(polytope: Polytope, plan: Plan, targets: np.ndarray) -> Plan:
    """Each target trades mass with its neighbours, which keeps both marginals and each source's heaviest target.

    Two samples of a surface have no true pairs, and the mean of a few neighbours is nearer the truth than any one.
    """
    free = polytope.free_part(plan.to_sparse())
    weights, count = free.sum(0), min(_NEIGHBOURS, len(targets) // _SHARE, _MOST_ENTRIES // max(free.nnz, 1))
    used = np.flatnonzero(weights > 0)
    if min(count, len(used)) < 2:
        return plan
    points = targets[used, :_AXES]
    found = used[nearest_by_tree(points, points, count)]
    near = csr_array((np.ones(found.size), (used.repeat(found.shape[1]), found.ravel())), shape=(len(targets),) * 2)
    near = near.maximum(near.T)
    rows, rates = row_numbers(near), weights / (1 + np.diff(near.indptr))
    shares = with_values(near, np.minimum(rates[rows], rates[near.indices]) / weights[rows])
    spread = csr_array(free @ (shares + diags_array(1 - shares.sum(1))))
    spread.sort_indices()
    blurred = polytope.around(plan).plan(spread)
    return blurred if polytope.forbidden is None else rounded(polytope, blurred)
