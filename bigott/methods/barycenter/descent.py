"""Steps that move each plan in turn to its best vertex, for as long as the objective falls."""

from typing import NamedTuple

import numpy as np

from bigott.methods.barycenter.corners import corner
from bigott.methods.barycenter.fits import Fit, Fitted, Plans

MOST_ROUNDS = 200
_TOLERANCE = 1e-6
"""Sums are float32, so a step that gains less than this share of the value may have gained nothing."""


class Optimum(NamedTuple):
    value: float
    tensor: np.ndarray
    plans: Plans
    converged: bool


class Descent(NamedTuple):
    plans: Plans
    rounds: int = MOST_ROUNDS
    """How often each plan may be moved."""
    fitted: Fitted | None = None
    """With the gains of the plan that moves next."""
    steps: int = 0
    idle: int = 0
    """How many steps in a row have gained nothing."""

    @property
    def converged(self) -> bool:
        return self.idle >= len(self.plans[0])

    @property
    def over(self) -> bool:
        return self.converged or self.steps >= self.rounds * len(self.plans[0])

    @property
    def optimum(self) -> Optimum:
        assert self.fitted is not None
        return Optimum(self.fitted.value, self.fitted.tensor, self.plans, self.converged)

    def stepped(self, fit: Fit) -> Descent:
        name, following = (fit.names[step % len(fit.names)] for step in (self.steps, self.steps + 1))
        fitted = self.fitted or fit.fitted(self.plans, name)
        moved = corners(fit, self.plans, name, fitted)
        seen = fit.fitted(moved, following) if _differ(self.plans, moved, name) else fitted
        if seen.value < fitted.value:
            counts = fitted.value - seen.value > _TOLERANCE * abs(fitted.value)
            return self._replace(plans=moved, fitted=seen, steps=self.steps + 1, idle=0 if counts else self.idle + 1)
        stayed = self._replace(fitted=fitted, steps=self.steps + 1, idle=self.idle + 1)
        return stayed if stayed.over else stayed._replace(fitted=fit.fitted(self.plans, following))


def corners(fit: Fit, plans: Plans, name: str, fitted: Fitted) -> Plans:
    return [
        {**own, name: corner(member.polytopes[name], own[name], gain)}
        for member, own, gain in zip(fit.members, plans, fitted.gains, strict=True)
    ]


def _differ(plans: Plans, others: Plans, name: str) -> bool:
    pairs = zip(plans, others, strict=True)
    return any(abs(own[name].to_dense() - other[name].to_dense()).max() > 1e-9 for own, other in pairs)
