"""The parts that an objective adds up. Each is homogeneous in each plan, so its gain also gives its value."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bigott.gradients.gain import Gain
from bigott.gradients.objective import Objective, Value
from bigott.gradients.operands import Operands
from bigott.gradients.routes import ROUTES
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import Classes, PairCosts

F = np.float32
Plans = Mapping[str, Plan]


class Summand(ABC):
    """Its value is offset - unit * <gain, plan> / degree, for any of its plans."""

    unit: float
    degrees: Mapping[str, float]
    """For each free plan that takes part, the power in which it does."""
    size: float
    """The order of magnitude of the numbers whose difference is the value."""
    never_negative = True
    structural = False
    """Whether it compares the relations among items, rather than items one by one."""

    @abstractmethod
    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        """The gain and the offset. Unless `whole`, the gain leaves out what depends only on the marginals."""

    @abstractmethod
    def value(self, plans: Plans, rng: np.random.Generator, patience: float) -> Value: ...

    @property
    @abstractmethod
    def chance(self) -> float:
        """The value under plans that pair items at random."""


class TensorSummand(Summand):
    def __init__(self, operands: Operands, linear: bool) -> None:
        """`linear` says that the whole problem is."""
        self._linear = linear
        self.operands, self.term, self._objective = operands, operands.term, Objective(operands)
        self.unit, self.degrees = self.term.unit, {name: self.term.axes.count(name) for name in self.term.free}
        self.structural, self.never_negative = not self.term.linear, self.term.loss.built_in

    @property
    def size(self) -> float:  # type: ignore[override]
        return abs(self._objective.apart(self.term.polytopes))

    @cached_property
    def chance(self) -> float:
        return self._objective.chance()

    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        strategy, plans = self.operands.strategy, {**plans, **self.term.fixed}
        sparse = all(isinstance(plans[free], SparsePlan) for free in self.term.free)
        route = ROUTES[(strategy.sharp if sharp and sparse else None) or strategy.soft]
        gain = route(self.operands, plans, name, rng)
        # The margins also make a linear problem's gain minus its cost, by which an exact search finds its candidates.
        if not whole or (self.term.polytopes[name].balanced and not (sharp and self._linear)):
            return gain, self._objective.apart(plans)
        return gain + self._objective.margins(plans, name), self._objective.at_origin(plans)

    def value(self, plans: Plans, rng: np.random.Generator, patience: float) -> Value:
        return self._objective({**plans, **self.term.fixed}, rng, patience)


class CostSummand(Summand):
    def __init__(self, costs: PairCosts, polytope: Polytope, free: bool) -> None:
        self._name, self._matrix, self._polytope = costs.name, costs.matrix, polytope
        self._least, self.size = float(costs.matrix.min()), float(abs(costs.matrix).max())
        self.never_negative = self._least >= 0
        self._span = float(costs.matrix.max()) - self._least or 1.0
        self.unit, self.degrees = self._span / polytope.mass, {costs.name: 1} if free else {}

    @cached_property
    def chance(self) -> float:
        p, q = (side.weights / side.weights.sum() for side in self._polytope.sides)
        return float(p @ self._matrix @ q) - min(self._least, 0.0)

    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        gains = np.subtract(self._least, self._matrix, dtype=self._matrix.dtype)
        gains /= self._span
        return Gain(gains.shape, gains.astype(F, copy=False)), self._least * (self._polytope.share or 1.0)

    def value(self, plans: Plans, rng: np.random.Generator, patience: float) -> Value:
        return Value(Gain(self._matrix.shape, self._matrix).inner(plans[self._name]) / self._polytope.mass)


class ClassSummand(Summand):
    size = chance = 1.0

    def __init__(self, classes: Classes, polytope: Polytope, free: bool) -> None:
        self._name, self._members = classes.name, classes.members.astype(F).toarray()
        self._weights = polytope.target.weights[:, None]
        self.unit, self.degrees = 1 / polytope.mass, {classes.name: 0.5} if free else {}

    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        # The slope of a square root is infinite at 0, which would bar a class from a target for good.
        shares = plans[name].push(self._members) / np.maximum(self._weights, 1e-30)
        slopes = (-0.5 / np.sqrt(np.maximum(shares, 0.01))).astype(F)
        gain = Gain(plans[name].shape, factors=((self._members, slopes),))
        return gain, self.value(plans, rng, 0.0).value + 2 * self.unit * gain.inner(plans[name])

    def value(self, plans: Plans, rng: np.random.Generator, patience: float) -> Value:
        return Value(self.unit * float(np.sqrt(plans[self._name].push(self._members) * self._weights).sum()))
