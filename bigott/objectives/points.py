"""The objective between points that are too many for their distances to be written out."""

import math
from functools import cached_property

import numpy as np

from bigott.execution.passes import Passes
from bigott.objectives.gain import Gain
from bigott.objectives.summands import Levels, Plans, Summand
from bigott.objectives.value import Value
from bigott.plans.base import Plan
from bigott.plans.exact import ExactCosts
from bigott.plans.independent import IndependentPlan
from bigott.problem.posed import Comparison
from bigott.tensors.points.tensor import PointTensor

COLUMNS = 1024


class PointsSummand(Summand):
    """It is estimated on a grid of pairs drawn from the plan. Frames stand in for its gradient."""

    structural = True

    def __init__(self, term: Comparison, passes: Passes) -> None:
        self._term, self._passes, self._name = term, passes, term.axes[0]
        self.unit, self.degrees, self.never_negative = term.unit, {}, term.loss.built_in
        self._measures = [side.measure for side in term.sides if isinstance(side, PointTensor)]

    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        raise TypeError("It has no degree in any plan.")

    def costs(self, plans: Plans, name: str, weight: float) -> ExactCosts:
        raise TypeError("It has no degree in any plan.")

    def _distances(self, plan: Plan, rng: np.random.Generator) -> list[np.ndarray]:
        """On each side, those between the ends of some pairs and of some others."""
        height, weights = min(measure.affordable for measure in self._measures), plan.marginals()[0]
        sources = rng.choice(len(weights), height + COLUMNS, p=weights / weights.sum())
        ends = zip(self._measures, (sources, plan.sample(sources, rng)[0]), strict=True)
        return [measure.between(items[:height], items[height:], self._passes) for measure, items in ends]

    def value(self, plans: Plans, rng: np.random.Generator, seconds: float) -> Value:
        plan = plans[self._name]
        losses = self._term.loss(*self._distances(plan, rng)) * (plan.marginals()[0].sum() ** 2 / self._term.mass)
        # Losses that share a pair go together, so whole rows and whole columns are what varies.
        variance = sum(means.var(ddof=1) / len(means) for means in (losses.mean(0), losses.mean(1)))
        return Value(float(losses.mean()), max(math.sqrt(variance), math.ulp(0.0)))

    @cached_property
    def _at_random(self) -> list[np.ndarray]:
        return self._distances(IndependentPlan.on(self._term.polytopes[self._name]), np.random.default_rng(0))

    @property
    def chance(self) -> float:
        return float(self._term.loss(*self._at_random).mean())

    @cached_property
    def levels(self) -> Levels:
        x, y = self._at_random
        floor = (x.mean() - y.mean()) ** 2 + (x.std() - y.std()) ** 2 if self._term.balanced else 0.0
        return Levels(2 * math.sqrt((x**2).mean() * (y**2).mean()), float(floor), float(2 * x.std() * y.std()))
