"""Mirror steps that keep a sparse plan's pairs, and move its mass between them at the price of its marginals."""

import math
from collections.abc import Mapping

import numpy as np

from bigott.objectives.objective import Objective
from bigott.plans.base import Plan
from bigott.plans.exact import ExactCosts
from bigott.plans.ragged import row_numbers, with_values

_SWEEPS = 12
_TOLERANCE = 1e-3
_NEGLIGIBLE = 1e-9
"""A fall by this share of the objective at chance does not count. That of an exact copy would go on for ever."""
_LOWEST_LOGIT = -600.0


def loosen(objective: Objective, plans: dict[str, Plan]) -> tuple[float, bool]:
    """Step each unbalanced plan in the dict. Returns the penalised objective, and whether it is still falling."""
    falls, loss = 0.0, math.inf
    for name in (name for name in objective.problem.free if objective.problem.polytopes[name].stiffness is not None):
        costs, loss = _costs_and_loss(objective, plans, name)
        moved = {**plans, name: _step(objective, plans, name, costs, loss)}
        if (reached := _costs_and_loss(objective, moved, name)[1]) < loss:
            plans[name] = moved[name]
            falls, loss = falls + loss - reached, reached
    return loss, falls > max(_TOLERANCE * abs(loss + falls), _NEGLIGIBLE * objective.chance)


def _costs_and_loss(objective: Objective, plans: Mapping[str, Plan], name: str) -> tuple[ExactCosts, float]:
    costs, value = objective.costs(plans, name)
    return costs, value + objective.penalty(plans, value)


def _step(objective: Objective, plans: Mapping[str, Plan], name: str, costs: ExactCosts, loss: float) -> Plan:
    polytope = objective.problem.polytopes[name]
    free = polytope.free_part(plans[name].to_sparse())
    if not free.nnz:
        return plans[name]
    ends = row_numbers(free), free.indices
    price = objective.chance * objective.prices.factor(name, plans, loss) / polytope.mass
    # Leaving the last plan costs as much as leaving the weights, which takes each step most of the way.
    inertia = max([own for own in polytope.stiffness or () if 0 < own < math.inf], default=1.0)
    logits = np.log(free.data) - costs.at(*ends) / (inertia * price)
    kernel, scalings = np.exp(np.maximum(logits - logits.max(), _LOWEST_LOGIT)), [np.ones(free.nnz)] * 2
    # The side that is held goes last, so that it is met exactly.
    for side in ((1, 0) if polytope.loose(1) else (0, 1)) * _SWEEPS:
        sums = np.maximum(np.bincount(ends[side], kernel * scalings[1 - side], polytope.shape[side]), 1e-300)
        scalings[side] = (polytope.marginal(side, np.log(sums), 1 / inertia) / sums)[ends[side]]
    free = with_values(free, kernel * scalings[0] * scalings[1])
    return polytope.at(free.sum(1), free.sum(0)).plan(free)
