"""The whole objective: a weighted sum of terms that share plans."""

import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bigott.execution.passes import Passes
from bigott.objectives.conditioning import recentred, tamed, tamed_costs
from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.points import PointsSummand
from bigott.objectives.prices import RATE, Prices
from bigott.objectives.routes.base import routes
from bigott.objectives.strategy import Form, Strategy
from bigott.objectives.summands import ClassSummand, CostSummand, Plans, Summand, TensorSummand
from bigott.objectives.value import Value
from bigott.plans.exact import ExactCosts
from bigott.plans.polytope import Polytope
from bigott.problem.posed import Classes, Comparison, PairCosts, Problem


class Slope(NamedTuple):
    """A gain of 1 takes `unit` off the objective, whose value is offset - unit * <gain, plan> / degree."""

    gain: Gain
    unit: float
    offset: float
    degree: float

    def value(self, gained: float) -> float:
        return self.offset - self.unit * gained / self.degree


class Score(NamedTuple):
    """`loss` is what is minimised: the value, and the penalties."""

    loss: float
    value: float
    standard_error: float = 0.0


def leading_strategy(problem: Problem, strategies: Sequence[Strategy]) -> Strategy:
    """The strategy of the first term that is not linear, or else the first one."""
    pairs = zip(problem.comparisons, strategies, strict=False)
    return next((strategy for term, strategy in pairs if not term.linear), strategies[0])


class Objective:
    def __init__(
        self,
        problem: Problem,
        strategies: Sequence[Strategy],
        passes: Passes,
        given: Objective | None = None,
        smoothing: float | None = None,
    ) -> None:
        """`given` is the objective that this one is a better conditioned form of."""
        self.problem, self.strategies, self._passes = problem, strategies, passes
        self._smoothing = smoothing
        # A circle of references would keep the tensors' copies in memory until the next garbage collection.
        self._given: Objective = weakref.proxy(given or self)
        shared = dict(zip(given.problem.terms, given.summands, strict=True)) if given else {}
        own = dict(zip(problem.comparisons, strategies, strict=False))
        self.summands: list[Summand] = [shared.get(term) or self._summand(term, own) for term in problem.terms]

    def _summand(self, term: Comparison | PairCosts | Classes, strategies: Mapping[Comparison, Strategy]) -> Summand:
        if isinstance(term, Comparison) and strategies[term].form is Form.POINTS:
            return PointsSummand(term, self._passes)
        if isinstance(term, Comparison):
            return TensorSummand(Operands(term, strategies[term], self._passes))
        polytope, free = self.problem.polytopes[term.name], term.name in self.problem.free
        if isinstance(term, Classes):
            return ClassSummand(term, polytope, free)
        return CostSummand(term, polytope, free, self.lead.dense_plans)

    @property
    def centred(self) -> Objective:
        """An objective that ranks plans as this one does, without any large constant to hide their differences."""
        return self._centred or self

    @property
    def tame(self) -> Objective:
        """The objective on values that float32 can work with. It is `centred` itself, unless some are wild."""
        return self._tame or self.centred

    @cached_property
    def _centred(self) -> Objective | None:
        return self._changed(self, recentred, lambda costs, polytope: costs)

    @cached_property
    def _tame(self) -> Objective | None:
        return self._changed(self.centred, tamed, tamed_costs)

    def _changed(
        self,
        base: Objective,
        comparison: Callable[[Operands], Comparison],
        costs: Callable[[PairCosts, Polytope], PairCosts],
    ) -> Objective | None:
        """Another form of `base`, or None if no term changes."""
        terms = list(base.problem.terms)
        for number, (term, summand) in enumerate(zip(base.problem.terms, base.summands, strict=True)):
            if isinstance(summand, TensorSummand) and (changed := comparison(summand.operands)) is not summand.term:
                terms[number] = changed
                for tensor, other in zip(summand.term.sides, changed.sides, strict=True):
                    self._passes.hand_over(tensor, other)
            elif isinstance(term, PairCosts):
                terms[number] = costs(term, self.problem.polytopes[term.name])
        if terms == base.problem.terms:
            return None
        return Objective(replace(self.problem, terms=terms), self.strategies, self._passes, self, self._smoothing)

    @cached_property
    def lead(self) -> Strategy:
        return leading_strategy(self.problem, self.strategies)

    @cached_property
    def sharp_is_exact(self) -> bool:
        """Whether the finish goes by the losses themselves."""
        return all(routes()[strategy.sharp].exact for strategy in self.strategies if strategy.sharp)

    @property
    def never_negative(self) -> bool:
        return all(summand.never_negative for summand in self.summands)

    @cached_property
    def weights(self) -> list[float]:
        """Each term's weight, with those that were left open filled in. No outlier or offset has a say in those."""
        return [self._weight(number) for number in range(len(self.summands))]

    def _weight(self, number: int) -> float:
        weight = self.problem.terms[number].weight
        if isinstance(self.summands[number], ClassSummand):
            return (weight or 0.0) * self._tame_sum(lambda summand: summand.spread)
        first = next(at for at, other in enumerate(self.summands) if not isinstance(other, ClassSummand))
        if weight is not None or number == first:
            return weight or 1.0
        spreads = [self._given.tame.summands[at].spread for at in (first, number)]
        return abs(self._weight(first) * spreads[0] / (spreads[1] or math.inf)) or 1.0

    @cached_property
    def chance(self) -> float:
        """The tame objective under plans that pair items at random: the unit of `epsilon` and of stiffness."""
        return self._tame_sum(lambda summand: summand.chance)

    def _tame_sum(self, measure: Callable[[Summand], float]) -> float:
        terms = enumerate(self._given.tame.summands)
        parts = (self._weight(number) * measure(own) for number, own in terms if not isinstance(own, ClassSummand))
        return abs(sum(parts)) or 1.0

    @cached_property
    def size(self) -> float:
        """The order of magnitude of the gains, in units of the objective."""
        return sum(weight * summand.levels.size for weight, summand in zip(self.weights, self.summands, strict=True))

    @cached_property
    def floor(self) -> float:
        """A part of the objective that no plan can avoid."""
        return sum(weight * summand.levels.floor for weight, summand in zip(self.weights, self.summands, strict=True))

    def excess(self, value: float) -> float:
        """The most that a better plan could take off this value of the objective."""
        return min(abs(value - self.floor), self.size)

    def costs(self, plans: Plans, name: str) -> tuple[ExactCosts, float]:
        """The gradient of one sparse plan, and the objective."""
        total, value = ExactCosts(plans[name].shape), 0.0
        for weight, summand in zip(self.weights, self.summands, strict=True):
            costs = summand.costs(plans, name, weight) if name in summand.degrees else None
            if costs is not None and isinstance(summand, TensorSummand):
                value += costs.inner(plans[name].matrix) / summand.degrees[name]
            else:
                value += weight * summand.value(plans, np.random.default_rng(0), math.inf).value
            total = total if costs is None else total + costs
        return total, value

    def slope(
        self, plans: Plans, name: str, rng: np.random.Generator, *, sharp: bool = False, guide: bool = False
    ) -> Slope:
        """`sharp` asks for the route of the finish. A `guide` is the gain of the terms that guide, alone."""
        weighted = list(zip(self.weights, self.summands, strict=True))
        used = [(weight, summand) for weight, summand in weighted if name in summand.degrees]
        used = [(weight, summand) for weight, summand in used if summand.guides or not guide] or used
        # Energies are in the units of the first structural term.
        used.sort(key=lambda pair: not pair[1].structural)
        unit, degree = used[0][0] * used[0][1].unit, used[0][1].degrees[name]
        total, offset = Gain(plans[name].shape), 0.0
        for weight, summand in weighted:
            if (weight, summand) not in used:
                offset += weight * _quick_value(summand, plans, rng, sharp)
                continue
            gain, constant = summand.gain(plans, name, rng, sharp, whole=not guide)
            if excess := 1 / summand.degrees[name] - 1 / degree:
                constant -= summand.unit * excess * gain.inner(plans[name])
            total, offset = total + gain.scaled(weight * summand.unit / unit), offset + weight * constant
        return Slope(total, unit, offset, degree)

    def score(self, plans: Plans, rng: np.random.Generator, seconds: float) -> Score:
        """An exact value may take so many nominal `seconds`."""
        value = variance = penalty = 0.0
        if self._smoothing is not None:
            # Smooth plans miss their weights by a millionth, which large values would magnify beyond the objective.
            plans = {**plans, **{name: plans[name].on_its_sums() for name in self.problem.free}}
        for weight, summand in zip(self.weights, self.summands, strict=True):
            part: Value = summand.value(plans, rng, seconds)
            if isinstance(summand, ClassSummand):
                penalty += weight * part.value
            else:
                value, variance = value + weight * part.value, variance + (weight * part.standard_error) ** 2
        loss = value + penalty + self.penalty(plans, value + penalty) + self.regulariser(plans)
        return Score(loss, value, math.sqrt(variance))

    def regulariser(self, plans: Plans) -> float:
        """`smoothing` times each free plan's KL divergence from the product of its weights."""
        if self._smoothing is None:
            return 0.0
        return self._smoothing * sum(plans[name].information() for name in self.problem.free)

    def penalty(self, plans: Plans, value: float) -> float:
        """What unbalanced plans pay for leaving their weights, where the rest of the objective has this value."""
        return self.prices.penalty(plans, value) if self.problem.unbalanced else 0.0

    @cached_property
    def prices(self) -> Prices:
        tame, polytopes = self._given.tame, self.problem.polytopes
        # A right pair of hubs costs more than the mean by as much as it has more entries.
        hubs = {
            name: max(own.heaviest(name) for own in tame.summands) for name in polytopes if polytopes[name].adaptive
        }
        return Prices(polytopes, self.chance, self.floor, {name: RATE * weight for name, weight in hubs.items()})


def _quick_value(summand: Summand, plans: Plans, rng: np.random.Generator, sharp: bool) -> float:
    for name, degree in summand.degrees.items():
        gain, offset = summand.gain(plans, name, rng, sharp, whole=True)
        return offset - summand.unit * gain.inner(plans[name]) / degree
    return summand.value(plans, np.random.default_rng(0), 1.0).value
