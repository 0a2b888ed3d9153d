"""The parts that an objective adds up. Each is homogeneous in each plan, so its gain also gives its value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.pairs import Product, axis_costs
from bigott.objectives.routes.base import routes
from bigott.objectives.value import TermValue, Value
from bigott.plans.base import Plan
from bigott.plans.exact import ArrayTable, ExactCosts
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import entries_at
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import FEATURES, Classes, PairCosts

F = np.float32
Plans = Mapping[str, Plan]


class Levels(NamedTuple):
    size: float
    """The order of magnitude of the gains, in units of the value."""
    floor: float
    """What every plan pays, as for an offset between the sides or for their different units."""
    spread: float | None
    """What plans that pair items at random pay beyond that, or None if it is all that they pay."""


class Summand(ABC):
    """Its value is offset - unit * <gain, plan> / degree, for any of its plans."""

    unit: float
    degrees: Mapping[str, float]
    """For each free plan that takes part, the power in which it does."""
    never_negative = True
    structural = False
    """Whether it compares the relations among items, rather than items one by one."""
    guides = False
    """Whether its gain is one of those that count relative to the items' energies."""

    @abstractmethod
    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        """The gain and the offset. Unless `whole`, the gain leaves out what depends only on the marginals."""

    @abstractmethod
    def costs(self, plans: Plans, name: str, weight: float) -> ExactCosts:
        """`weight` times the gradient, in float64."""

    @abstractmethod
    def value(self, plans: Plans, rng: np.random.Generator, seconds: float) -> Value: ...

    @property
    @abstractmethod
    def chance(self) -> float:
        """The value under plans that pair items at random."""

    @property
    @abstractmethod
    def levels(self) -> Levels: ...

    @property
    def spread(self) -> float:
        return self.chance if self.levels.spread is None else self.levels.spread

    def heaviest(self, name: str) -> float:
        """How many times the mean energy the heaviest of a plan's items has, where zeros cost nothing."""
        return 1.0


class TensorSummand(Summand):
    def __init__(self, operands: Operands) -> None:
        self.operands, self.term, self._value = operands, operands.term, TermValue(operands)
        self.unit, self.degrees = self.term.unit, {name: self.term.axes.count(name) for name in self.term.free}
        self.structural, self.never_negative = not self.term.linear, self.term.loss.built_in
        self.guides = self.structural

    @cached_property
    def levels(self) -> Levels:
        if self.term.loss.name != "square":
            return Levels(abs(self._value.apart(self.term.polytopes)), 0.0, None)
        (x_means, x_squares), (y_means, y_squares) = map(self._moments, (0, 1))
        x_spread, y_spread = _deviation(x_means, x_squares), _deviation(y_means, y_squares)
        offsets = x_means - y_means + (self.term.loss.origin[0] - self.term.loss.origin[1])
        floor = float(offsets @ offsets + (x_spread - y_spread) ** 2) if self.term.balanced else 0.0
        return Levels(2 * math.sqrt(x_squares * y_squares), floor, 2 * x_spread * y_spread)

    def heaviest(self, name: str) -> float:
        if name not in self.degrees or self.operands.strategy.filled or not self.structural or self.term.blank:
            return 1.0
        axes = list(self.operands.distinct_axes(name))
        energies = (sum(squares[axis] for axis in axes) for _, squares in self.operands.item_sums)
        return max(float(np.max(energy) / np.mean(energy)) for energy in energies)

    def _moments(self, side: int) -> tuple[np.ndarray, float]:
        """About the loss's origin: the mean of each feature, or of all cells; and the sum of their mean squares."""
        term, last = self.term, len(self.term.axes) - 1
        sums, squares = (own[last].ravel().astype(float) for own in self.operands.item_sums[side])
        cells, scale = term.sides[side].size, term.loss.maps[side].scale
        if FEATURES in term.axes:
            return scale * sums * (len(sums) / cells), scale**2 * float(squares.mean()) * len(sums) ** 2 / cells
        weights = self.operands.item_weights[side][last].ravel() / float(cells)
        return np.array([scale * (weights @ sums)]), scale**2 * float(weights @ squares)

    @cached_property
    def chance(self) -> float:
        return self._value.chance()

    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        strategy, plans = self.operands.strategy, {**plans, **self.term.fixed}
        sparse = all(isinstance(plans[free], SparsePlan) for free in self.term.free)
        route = routes()[(strategy.sharp if sharp and sparse else None) or strategy.soft]
        gain = Gain(plans[name].shape) if self.term.blank else route.gain(self.operands, plans, name, rng)
        polytope = self.term.polytopes[name]
        # In the finish, an unbalanced plan keeps its marginals.
        if not whole or polytope.balanced or (sharp and polytope.share is None):
            return gain, self._value.apart(plans)
        return gain + self._value.margins(plans, name), self._value.at_origin(plans)

    def costs(self, plans: Plans, name: str, weight: float) -> ExactCosts:
        plans, unit = {**plans, **self.term.fixed}, weight / self.term.mass
        counts = self.operands.distinct_axes(name, exactly=True).items()
        parts = (axis_costs(self.operands, plans, axis, count * unit) for axis, count in counts)
        return sum(parts, ExactCosts(plans[name].shape))

    def value(self, plans: Plans, rng: np.random.Generator, seconds: float) -> Value:
        return self._value({**plans, **self.term.fixed}, rng, seconds)


def _deviation(means: np.ndarray, squares: float) -> float:
    """The root of the summed variances, or 0 where float32's rounding could be all of it."""
    variance = squares - float(means @ means)
    return math.sqrt(variance) if variance > 1e-6 * squares else 0.0


class CostSummand(Summand):
    def __init__(self, costs: PairCosts, polytope: Polytope, free: bool, dense_plans: bool) -> None:
        self._name, self._matrix, self._barred, self._polytope = costs.name, costs.matrix, costs.barred, polytope
        self._dense = isinstance(costs.matrix, np.ndarray)
        self._least = float(costs.matrix.min())
        self._span = float(costs.matrix.max()) - self._least or 1.0
        self.never_negative, self.guides = self._least >= 0, not (self._dense or dense_plans)
        self.unit, self.degrees = self._span / polytope.mass, {costs.name: 1} if free else {}

    @cached_property
    def _mean(self) -> float:
        p, q = (side.weights / side.weights.sum() for side in self._polytope.sides)
        return float(p @ self._matrix @ q)

    @property
    def chance(self) -> float:
        return self._mean - self._least

    @cached_property
    def levels(self) -> Levels:
        """Each item pays at least for its cheapest pair."""
        matrix: Any = self._matrix
        least = [matrix.min(axis) if self._dense else matrix.min(axis).toarray() for axis in (1, 0)]
        sides = zip(self._polytope.sides, least, strict=True)
        floor = max(float(np.average(own, weights=side.weights)) for side, own in sides)
        size = self._span if self._dense else self._mean - floor
        unavoidable = floor if self._polytope.balanced else self._least * (self._polytope.share or 1.0)
        return Levels(size, unavoidable, self._mean - floor)

    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        if not self._dense:
            return Gain.of_entries(self._matrix / -self._span), 0.0
        gains = np.subtract(self._least, self._matrix, dtype=self._matrix.dtype)
        gains /= self._span
        return Gain(gains.shape, gains.astype(F, copy=False)), self._least * (self._polytope.share or 1.0)

    def costs(self, plans: Plans, name: str, weight: float) -> ExactCosts:
        return self._exact(weight / self._polytope.mass)

    def _exact(self, weight: float) -> ExactCosts:
        if self._dense:
            return ExactCosts(self._matrix.shape, (ArrayTable(self._matrix, weight),))
        return ExactCosts(self._matrix.shape, entries=self._matrix * weight)

    def value(self, plans: Plans, rng: np.random.Generator, seconds: float) -> Value:
        matrix = plans[self._name].placed(gpu=False).matrix
        if self._barred is not None and not self.degrees and entries_at(matrix, *self._barred.nonzero()).any():
            return Value(math.inf)
        return Value(self._exact(1.0).inner(matrix) / self._polytope.mass)


class ClassSummand(Summand):
    chance = 1.0
    levels = Levels(1.0, 0.0, 1.0)

    def __init__(self, classes: Classes, polytope: Polytope, free: bool) -> None:
        self._name, self._members = classes.name, classes.members.astype(F).toarray()
        self._weights = polytope.target.weights[:, None]
        self.unit, self.degrees = 1 / polytope.mass, {classes.name: 0.5} if free else {}

    def gain(self, plans: Plans, name: str, rng: np.random.Generator, sharp: bool, whole: bool) -> tuple[Gain, float]:
        gain = Gain(plans[name].shape, factors=((self._members, self._slopes(plans[name])),))
        return gain, self.value(plans, rng, 0.0).value + 2 * self.unit * gain.inner(plans[name])

    def costs(self, plans: Plans, name: str, weight: float) -> ExactCosts:
        table = Product(weight * self.unit * self._members.astype(float), -self._slopes(plans[name]).astype(float))
        return ExactCosts(plans[name].shape, (table,))

    def _slopes(self, plan: Plan) -> np.ndarray:
        # The slope of a square root is infinite at 0, which would bar a class from a target for good.
        shares = plan.push(self._members) / np.maximum(self._weights, 1e-30)
        return (-0.5 / np.sqrt(np.maximum(shares, 0.01))).astype(F)

    def value(self, plans: Plans, rng: np.random.Generator, seconds: float) -> Value:
        return Value(self.unit * float(np.sqrt(plans[self._name].push(self._members) * self._weights).sum()))
