"""A plan that pairs points with near ones, in time that grows about as their number does."""

import numpy as np

from bigott.plans.approach import Approach
from bigott.plans.auction import NoSaleError
from bigott.plans.base import Plan
from bigott.plans.polytope import DUST, Polytope
from bigott.plans.rounding import any_plan, plan_of_flow


def nearest_plan(polytope: Polytope, source: np.ndarray, target: np.ndarray, tolerance: float) -> Plan:
    """A sparse plan whose sum of squared distances exceeds the least by about the share `tolerance`, or less.

    The set is a balanced or a partial one. It is quick where the points fill few dimensions, in any number of columns.
    """
    if polytope.moved <= DUST * polytope.mass:
        return any_plan(polytope)
    moved, sides = (
        None if polytope.share is None else polytope.moved,
        slice(None, None, 1 if len(source) >= len(target) else -1),
    )
    barred = polytope.forbidden if polytope.forbidden is None or sides.step > 0 else polytope.forbidden.T.tocsr()
    try:
        *pairs, mass = (
            Approach((source, target)[sides], polytope.free[sides], moved, barred, polytope.seed)
            .within(tolerance)
            .flow()
        )
    except NoSaleError:
        return any_plan(polytope)  # It names an item that the forbidden pairs leave without a partner.
    rows, columns = pairs[sides]
    return plan_of_flow(polytope, (rows, columns, mass))
