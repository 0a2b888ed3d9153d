"""A plan that pairs points with near ones, in time that grows about as their number does."""

import numpy as np

from bigott.plans.auctions.approach import Approach
from bigott.plans.auctions.auction import NoSaleError
from bigott.plans.base import Plan
from bigott.plans.exact import ExactCosts
from bigott.plans.polytope import DUST, Polytope
from bigott.plans.rounding import any_plan, cheapest_plan, plan_of_flow


def nearest_plan(polytope: Polytope, source: np.ndarray, target: np.ndarray, tolerance: float) -> Plan:
    """A sparse plan whose sum of squared distances exceeds the least by about the share `tolerance`, or less.

    The set is a balanced or a partial one. It is quick where the points fill few dimensions, in any number of columns.
    """
    if polytope.moved <= DUST * polytope.mass:
        return any_plan(polytope)
    moved = None if polytope.share is None else polytope.moved
    approach = Approach((source, target), polytope.free, moved, polytope.forbidden, polytope.seed)
    try:
        approach.refine(tolerance)
    except NoSaleError:
        return cheapest_plan(polytope, ExactCosts(polytope.shape))  # It names an item that has nowhere to go.
    return plan_of_flow(polytope, approach.flow())
