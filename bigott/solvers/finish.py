"""Conditional-gradient steps on the true objective: move each plan to its best vertex, or as far towards it as pays."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bigott.gradients.gain import Gain
from bigott.gradients.total import Total
from bigott.kernels.simplex import Basis
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.sparse import SparsePlan
from bigott.solvers.state import Track
from bigott.solvers.vertex import Vertex, best_vertex, plan_at

_NOISE = 3e-7
"""Gains are float32, so values differ by about this share of the objective's size for no reason."""
_SMALL = 2**19
"""Plans with up to this many cells are cheap enough to polish."""


class _Look(NamedTuple):
    """What the gain at some plans shows for one of them."""

    value: float
    slope: float
    """How fast the objective falls on the way to the vertex."""
    vertex: Vertex


class Finisher:
    def __init__(self, total: Total) -> None:
        self.total, self.problem = total, total.problem
        self._last: tuple[str, list[Plan], _Look] | None = None
        small = all(math.prod(self.problem.polytopes[name].shape) <= _SMALL for name in self.problem.free)
        self._tolerance = 1e-5 if small else 1e-3
        """A step that lowers the objective by less than this share is not worth another."""

    def step(self, plans: dict[str, Plan], tracks: dict[str, Track], fresh: bool) -> tuple[float, bool]:
        """Improve each free plan in turn, in the two dicts. Returns the objective, and whether it is still falling.

        `fresh` plans come from mirror steps, and go to their vertices whatever that costs.
        """
        value, linear = 0.0, self.problem.linear
        moving = fresh and not linear
        for name in self.problem.free:
            value, slope, vertex = self._look(plans, name, tracks.get(name))
            least = max(self._tolerance * abs(value), _NOISE * self.total.size)
            tracks[name] = vertex.basis
            moving |= linear and not vertex.optimal
            if slope <= least / 4 and not fresh and not linear:
                continue
            corner = plan_at(self._polytope(plans, name), vertex.basis)
            if fresh or self.problem.degree(name) == 1:
                plans[name], value, moving = corner, value - slope, moving or (slope > least and not linear)
                continue
            reached = self._try(plans, tracks, name, corner, value)
            if reached >= value:
                # The parabola through both values with this slope is exact for two axes, and a fair guess for more.
                share = slope / (2 * (reached - value + slope))
                if slope * share / 2 > least:
                    reached = self._try(plans, tracks, name, _mixed(plans[name], corner, share), value)
            value, moving = min(value, reached), moving or value - reached > least
        return value, moving

    def _polytope(self, plans: Mapping[str, Plan], name: str) -> Polytope:
        """An unbalanced plan keeps the marginals that mirror steps gave it."""
        polytope = self.problem.polytopes[name]
        return polytope if polytope.stiffness is None else polytope.around(plans[name])

    def _try(self, plans: dict[str, Plan], tracks: dict[str, Track], name: str, plan: Plan, value: float) -> float:
        """Keep `plan` if it lowers the objective. Its gain gives that, and serves the next step too."""
        reached = self._look({**plans, name: plan}, name, tracks[name]).value
        if reached < value:
            plans[name] = plan
        return reached

    def _look(self, plans: Mapping[str, Plan], name: str, track: Track | None) -> _Look:
        at = list(plans.values())
        if self._last is None or self._last[:2] != (name, at):
            slope = self.total.slope(plans, name, np.random.default_rng(0), sharp=True)
            basis, gain = track if isinstance(track, Basis) else None, slope.gain
            # Candidates from a dense gain are only as good as the prices that rank them, which each round improves.
            held = not gain.sparse and self.total.lead.dense_plans
            rounds = 1000 if self.problem.linear else 3 if held else 1
            if held:
                gain = Gain(gain.shape, gain.to_dense())
            vertex = best_vertex(self._polytope(plans, name), plans[name], gain, basis, rounds)
            self._last = name, at, _Look(slope.value(vertex.gained), slope.unit * vertex.gap, vertex)
        return self._last[2]


def _mixed(first: Plan, second: Plan, share: float) -> Plan:
    source, target = (a.mixed(b, share) for a, b in zip(first.sides, second.sides, strict=True))
    return SparsePlan((1 - share) * first.matrix + share * second.matrix, source, target)
