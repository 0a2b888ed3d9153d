"""Conditional-gradient steps: move each plan to its best vertex, or as far towards it as pays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bigott.kernels.simplex import Basis
from bigott.methods.transport.vertex import Vertex, best_vertex, cheapest_vertex, final_vertex
from bigott.objectives.gain import Gain
from bigott.objectives.objective import Objective
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.rounding import bounded_plan
from bigott.plans.sparse import SparsePlan
from bigott.plans.transport import Scope

_FINEST, _COARSEST = 1e-5, 1e-3
"""A step that lowers the objective by less than a share between these is not worth another."""
_COSTLY_CELLS = 10**6
"""The share grows smoothly with a plan's size, up to this. Longer finishes of larger plans mostly fit noise."""
_NOISE = 3e-7
"""Gains are float32, so values differ by about this share of the objective's size for no reason."""
_BLURRED = 1e-3
"""Below this share of its size, that noise hides the differences that make up an objective."""
_EXACT_NOISE = 1e-13
"""The same noise in a sum of float64 losses, as a share of that sum."""
_EXACT_CELLS, _TOLERANCE = 2**32, 1e-3
"""Larger plans between points end within this share of the least cost. Pivots slow down as items grow in number."""


def resolved(objective: Objective, value: float) -> bool:
    """Whether the gains of the finish can tell apart the plans whose objective is about this."""
    if not objective.sharp_is_exact:
        return False
    return value - objective.floor > _BLURRED * max(objective.size, abs(objective.floor))


class _Prospect(NamedTuple):
    """What the gradient at some plans shows for one of them."""

    value: float
    slope: float
    """How fast the objective falls on the way to the vertex."""
    vertex: Vertex


class Finisher(ABC):
    _WORTH_TRYING = 0.25
    """A vertex is tried if its slope is this share of the least fall that counts."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.problem = objective, objective.problem
        self.gaps: dict[str, float] = {}
        """For each plan of a linear problem whose vertex has prices: the most by which it can cost too much."""
        self._last: tuple[str, list[Plan], _Prospect] | None = None
        cells = max(math.prod(self.problem.polytopes[name].shape) for name in self.problem.free)
        self._tolerance = float(np.clip(_COARSEST * (cells / _COSTLY_CELLS) ** 2, _FINEST, _COARSEST))

    @abstractmethod
    def _fresh_prospect(self, plans: Mapping[str, Plan], name: str, basis: Basis | None) -> _Prospect: ...

    @abstractmethod
    def _least(self, value: float) -> float:
        """The least fall of the objective that counts."""

    def step(self, plans: dict[str, Plan], bases: dict[str, Basis], fresh: bool) -> tuple[float, bool]:
        """Improve each free plan in turn, in the two dicts. Returns the objective, and whether it is still falling.

        `fresh` plans come from mirror steps, and go to their vertices whatever that costs.
        """
        value, moving = 0.0, fresh and not self.problem.linear
        for name in self.problem.free:
            prospect = self._prospect(plans, name, bases.get(name))
            if prospect.vertex.basis is not None:
                bases[name] = prospect.vertex.basis
            if fresh or self.problem.linear:
                plans[name] = prospect.vertex.plan()
                value = prospect.value - prospect.slope
            else:
                value, falling = self._improve(plans, bases, name, prospect)
                moving |= falling
        return value, moving

    def _improve(
        self, plans: dict[str, Plan], bases: dict[str, Basis], name: str, prospect: _Prospect
    ) -> tuple[float, bool]:
        value, slope, least = prospect.value, prospect.slope, self._least(prospect.value)
        if slope <= least * self._WORTH_TRYING:
            return value, False
        if self.problem.degree(name) == 1:
            plans[name] = prospect.vertex.plan()
            return value - slope, bool(slope > least)
        reached = self._towards(plans, bases, name, prospect, least)
        return min(value, reached), bool(value - reached > least)

    def _towards(
        self, plans: dict[str, Plan], bases: dict[str, Basis], name: str, prospect: _Prospect, least: float
    ) -> float:
        value, slope, corner = prospect.value, prospect.slope, prospect.vertex.plan()
        reached = self._try(plans, bases, name, corner, value)
        if reached < value:
            return reached
        # The parabola through both values with this slope is exact for two axes, and a fair guess for more.
        share = slope / (2 * (reached - value + slope))
        if slope * share / 2 <= least:
            return reached
        return self._try(plans, bases, name, _mixed(plans[name], corner, share), value)

    def _polytope(self, plans: Mapping[str, Plan], name: str) -> Polytope:
        """An unbalanced plan keeps the marginals that mirror steps gave it."""
        polytope = self.problem.polytopes[name]
        return polytope if polytope.stiffness is None else polytope.around(plans[name])

    def _try(self, plans: dict[str, Plan], bases: dict[str, Basis], name: str, plan: Plan, value: float) -> float:
        """Keep `plan` if it lowers the objective."""
        reached = self._value({**plans, name: plan}, name, bases.get(name))
        if reached < value:
            plans[name] = plan
        return reached

    def _value(self, plans: Mapping[str, Plan], name: str, basis: Basis | None) -> float:
        """The gradient gives it, and serves the next step too."""
        return self._prospect(plans, name, basis).value

    def _prospect(self, plans: Mapping[str, Plan], name: str, basis: Basis | None) -> _Prospect:
        at = list(plans.values())
        if self._last is None or self._last[:2] != (name, at):
            self._last = name, at, self._fresh_prospect(plans, name, basis)
        return self._last[2]


class QuickFinisher(Finisher):
    """Goes by float32 gains."""

    def _least(self, value: float) -> float:
        return max(self._tolerance * self.objective.excess(value), _NOISE * self.objective.size)

    def _fresh_prospect(self, plans: Mapping[str, Plan], name: str, basis: Basis | None) -> _Prospect:
        slope = self.objective.slope(plans, name, np.random.default_rng(0), sharp=True)
        polytope, room = self._polytope(plans, name), self.objective.lead.dense_plans
        if self.problem.linear:
            vertex = final_vertex(polytope, plans[name], slope.gain, room)
        else:
            vertex = best_vertex(polytope, plans[name], slope.gain, basis, room)
        return _Prospect(slope.value(vertex.gained), slope.unit * vertex.gap, vertex)


class ExactFinisher(Finisher):
    """Goes by float64 costs. Where there are too many pairs to price them all, the gain of `guide` proposes some."""

    _WORTH_TRYING = 1e-4  # A value takes far less work than the vertex did.

    def __init__(self, objective: Objective, guide: Objective) -> None:
        super().__init__(objective)
        self._guide = guide

    def _value(self, plans: Mapping[str, Plan], name: str, basis: Basis | None) -> float:
        return self.objective.costs(plans, name)[1]

    def _least(self, value: float) -> float:
        # An outlier without a partner would rearrange other items for the sake of its last digits.
        excess = self._guide.excess(value) if self._guide is self.objective else abs(value - self._guide.floor)
        return max(self._tolerance * min(excess, abs(value)), _EXACT_NOISE * abs(value))

    def _fresh_prospect(self, plans: Mapping[str, Plan], name: str, basis: Basis | None) -> _Prospect:
        costs, value = self.objective.costs(plans, name)
        polytope, lead = self._polytope(plans, name), self.objective.lead
        if self.problem.linear:
            tolerance = _TOLERANCE if math.prod(polytope.shape) > _EXACT_CELLS else 0.0
            corner, self.gaps[name] = bounded_plan(polytope, costs, Scope(hold=lead.dense_plans, tolerance=tolerance))
            return _Prospect(
                self.objective.costs({**plans, name: corner}, name)[1], 0.0, Vertex(lambda: corner, 0.0, 0.0)
            )
        if self.objective.never_negative and not value:
            return _Prospect(value, 0.0, Vertex(lambda: plans[name], 0.0, 0.0))
        vertex = cheapest_vertex(polytope, plans[name], costs, self._proposer(plans, name))
        return _Prospect(value, vertex.gap, vertex)

    def _proposer(self, plans: Mapping[str, Plan], name: str) -> Gain | None:
        dense = self.objective.lead.filled and self.objective.lead.dense_plans
        if dense and self.objective.sharp_is_exact:
            return None
        gain = self._guide.slope(plans, name, np.random.default_rng(0), sharp=True).gain
        # It is read twice, and its factors are long.
        return Gain(gain.shape, gain.to_dense(gain.gpu)) if dense else gain


def _mixed(first: Plan, second: Plan, share: float) -> Plan:
    source, target = (a.mixed(b, share) for a, b in zip(first.sides, second.sides, strict=True))
    return SparsePlan((1 - share) * first.matrix + share * second.matrix, source, target)
