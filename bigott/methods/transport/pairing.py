"""A free plan taken as a matching, and what the objective's terms then charge for its pairs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.matching.shortlists import Allowed, Evidence
from bigott.methods.transport.diagonals import Pull
from bigott.methods.transport.setting import Setting
from bigott.objectives.operands import Operands
from bigott.objectives.summands import Summand, TensorSummand
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import row_numbers
from bigott.plans.sparse import SparsePlan

Partners = Mapping[str, np.ndarray]

_LIGHT = 0.4
"""A pair with less than this share of the heaviest one's mass is one that an unbalanced plan is giving up."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """Partners are those of the items that are in no known pair."""

    setting: Setting
    name: str

    @property
    def polytope(self) -> Polytope:
        return self.setting.problem.polytopes[self.name]

    @cached_property
    def allowed(self) -> Allowed:
        known = self.polytope.known_partners
        sources, targets = (side.weights > 0 for side in self.polytope.sides)
        targets[known[known >= 0]] = False
        return Allowed(sources & (known < 0), targets, self.polytope.forbidden)

    @cached_property
    def _terms(self) -> list[tuple[float, Summand]]:
        objective = self.setting.objective.tame
        weighted = zip(objective.weights, objective.summands, strict=True)
        return [(weight, summand) for weight, summand in weighted if self.name in summand.degrees]

    @property
    def weights(self) -> np.ndarray:
        return np.array([weight for weight, _ in self._terms])

    @property
    def heat(self) -> float:
        """By how much coincidences can lift log odds: a loss that d pairs share lifts each one's margin d times.

        A plan with few items has few pairs to choose, and so counts for less beside a large one.
        """
        sizes = {name: min(self.setting.problem.polytopes[name].shape) for name in self.setting.problem.free}
        degrees = (sum(count * sizes[name] for name, count in own.degrees.items()) for _, own in self._terms)
        return max(1.0, max(degrees) / max(sizes.values())) ** 2

    def start(self, plan: Plan) -> np.ndarray:
        partners = _heaviest(self.polytope.free_part(plan.to_sparse()))
        return np.where(self.allowed.sources & self.allowed.targets[partners], partners, -1)

    def evidence(self, partners: Partners, pairings: Mapping[str, Pairing], whole: bool) -> list[Evidence]:
        """What each term charges under these partners. `whole` says that every pair will be looked at."""
        partners = {name: np.maximum(own, pairings[name].polytope.known_partners) for name, own in partners.items()}
        plans = {name: _plan(pairings[name].polytope, own) for name, own in partners.items()}
        found = []
        for _, summand in self._terms:
            costs = summand.costs({**self.setting.problem.fixed, **plans}, self.name, 1.0)
            operands = summand.operands if isinstance(summand, TensorSummand) else None
            if operands and self.setting.lead.dense_plans and not costs.quick and (whole or _slow_by_pairs(operands)):
                costs = costs.written_out()
            found.append(Evidence(costs, Pull.of(operands, self.name, partners) if operands else None))
        return found


def _slow_by_pairs(operands: Operands) -> bool:
    """Whether one product for all pairs takes less than the losses of those that are listed."""
    loss = operands.term.loss
    return loss.products is not None and not (operands.strategy.filled and loss.name == "square")


def _heaviest(matrix: csr_array) -> np.ndarray:
    """For each source its heaviest target, or -1 if another source has more of that."""
    order = np.argsort(-matrix.data, kind="stable")
    order = order[matrix.data[order] >= _LIGHT * matrix.data.max(initial=0)]
    for ends in row_numbers(matrix), matrix.indices:
        order = order[np.sort(np.unique(ends[order], return_index=True)[1])]
    partners = np.full(matrix.shape[0], -1)
    partners[row_numbers(matrix)[order]] = matrix.indices[order]
    return partners


def _plan(polytope: Polytope, partners: np.ndarray) -> Plan:
    rows = np.flatnonzero(partners >= 0)
    return SparsePlan(csr_array((np.ones(len(rows)), (rows, partners[rows])), shape=polytope.shape), *polytope.sides)
