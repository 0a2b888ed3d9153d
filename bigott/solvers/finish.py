"""Conditional-gradient steps on the true objective: move each plan to its best vertex, or as far towards it as pays."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from bigott.gradients.gain import Gain
from bigott.gradients.objective import Objective
from bigott.kernels.simplex import Basis
from bigott.plans.base import Plan
from bigott.plans.sparse import SparsePlan
from bigott.solvers.state import Track
from bigott.solvers.vertex import Vertex, best_vertex

TOLERANCE = 1e-4
"""A step that lowers the objective by less than this share is not worth another."""
_NOISE = 3e-7
"""Gains are float32, so values differ by about this share of the objective's constant for no reason."""


class Finisher:
    def __init__(self, objective: Objective, gain: Callable[[Mapping[str, Plan], str], Gain]) -> None:
        self.objective, self.problem, self.gain = objective, objective.problem, gain
        self._last: tuple[str, list[Plan], Vertex] | None = None

    def step(self, plans: dict[str, Plan], tracks: dict[str, Track], fresh: bool) -> tuple[float, bool]:
        """Improve each free plan in turn, in the two dicts. Returns the objective, and whether it is still falling.

        `fresh` plans come from mirror steps, and go to their vertices whatever that costs.
        """
        value, moving = 0.0, fresh and not self.problem.linear
        for name in self.problem.free:
            polytope, degree = self.problem.polytopes[name], self.problem.axes.count(name)
            here = self._vertex(plans, name, tracks.get(name))
            value, slope = self.objective.of_gain(here.gained, name), self.problem.unit * here.gap
            least = max(TOLERANCE * abs(value), _NOISE * abs(self.objective.constant))
            tracks[name] = here.basis
            moving |= self.problem.linear and not here.optimal
            if slope <= least / 4 and not fresh and not self.problem.linear:
                continue
            vertex = polytope.complete(*here.basis.pairs(polytope.shape[0]))
            if fresh or degree == 1:
                plans[name], value, moving = vertex, value - slope, moving or (slope > least and not self.problem.linear)
                continue
            reached = self._try(plans, tracks, name, vertex, value)
            if reached >= value:
                # The parabola through both values with this slope is exact for two axes, and a fair guess for more.
                share = slope / (2 * (reached - value + slope))
                if slope * share / 2 > least:
                    mixed = SparsePlan((1 - share) * plans[name].matrix + share * vertex.matrix, vertex.source, vertex.target)
                    reached = self._try(plans, tracks, name, mixed, value)
            value, moving = min(value, reached), moving or value - reached > least
        return value, moving

    def _try(self, plans: dict[str, Plan], tracks: dict[str, Track], name: str, plan: Plan, value: float) -> float:
        """Keep `plan` if it lowers the objective. Its gain gives that, and serves the next step too."""
        there = self._vertex({**plans, name: plan}, name, tracks[name])
        reached = self.objective.of_gain(there.gained, name)
        if reached < value:
            plans[name] = plan
        return reached

    def _vertex(self, plans: Mapping[str, Plan], name: str, track: Track | None) -> Vertex:
        at = list(plans.values())
        if self._last is None or self._last[:2] != (name, at):
            gain, basis = self.gain(plans, name), track if isinstance(track, Basis) else None
            rounds = 1000 if self.problem.linear else 1
            self._last = name, at, best_vertex(self.problem.polytopes[name], plans[name], gain, basis, rounds)
        return self._last[2]
