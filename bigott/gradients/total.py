"""The whole objective: a weighted sum of terms that share plans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bigott.execution.passes import Passes
from bigott.gradients.gain import Gain
from bigott.gradients.objective import Value
from bigott.gradients.operands import Operands
from bigott.gradients.strategy import Strategy
from bigott.gradients.summands import ClassSummand, CostSummand, Plans, Summand, TensorSummand
from bigott.problem.posed import Classes, Comparison, Problem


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


class Total:
    def __init__(self, problem: Problem, strategies: Sequence[Strategy], passes: Passes) -> None:
        self.problem, self.strategies, remaining = problem, strategies, iter(strategies)
        self.summands: list[Summand] = []
        for term in problem.terms:
            if isinstance(term, Comparison):
                self.summands.append(TensorSummand(Operands(term, next(remaining), passes), problem.linear))
            elif isinstance(term, Classes):
                self.summands.append(ClassSummand(term, problem.polytopes[term.name], term.name in problem.free))
            else:
                self.summands.append(CostSummand(term, problem.polytopes[term.name], term.name in problem.free))

    @cached_property
    def lead(self) -> Strategy:
        """The strategy of the first term that is not linear, or else of the first term."""
        pairs = zip(self.problem.comparisons, self.strategies, strict=True)
        return next((strategy for term, strategy in pairs if not term.linear), self.strategies[0])

    @property
    def step_time(self) -> float:
        return sum(strategy.step_time for strategy in self.strategies)

    @property
    def never_negative(self) -> bool:
        return all(summand.never_negative for summand in self.summands)

    @cached_property
    def weights(self) -> list[float]:
        """Each term's weight, with those that were left open filled in."""
        return [self._weight(number) for number in range(len(self.summands))]

    def _weight(self, number: int) -> float:
        summand, weight = self.summands[number], self.problem.terms[number].weight
        if isinstance(summand, ClassSummand):
            return (weight or 0.0) * self.chance
        first = next(at for at, other in enumerate(self.summands) if not isinstance(other, ClassSummand))
        if weight is not None or number == first:
            return weight or 1.0
        return abs(self._weight(first) * self.summands[first].chance / (summand.chance or math.inf)) or 1.0

    @cached_property
    def chance(self) -> float:
        """The objective under plans that pair items at random: the unit of every penalty."""
        terms = (
            (number, summand) for number, summand in enumerate(self.summands) if not isinstance(summand, ClassSummand)
        )
        return abs(sum(self._weight(number) * summand.chance for number, summand in terms)) or 1.0

    @cached_property
    def size(self) -> float:
        """The order of magnitude of the numbers whose difference is the objective."""
        return sum(weight * summand.size for weight, summand in zip(self.weights, self.summands, strict=True))

    def slope(
        self, plans: Plans, name: str, rng: np.random.Generator, *, sharp: bool = False, guide: bool = False
    ) -> Slope:
        """`sharp` asks for the exact route of the finish. A `guide` is the gain of the structural terms alone."""
        weighted = list(zip(self.weights, self.summands, strict=True))
        used = [(weight, summand) for weight, summand in weighted if name in summand.degrees]
        used = [(weight, summand) for weight, summand in used if summand.structural or not guide] or used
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

    def score(self, plans: Plans, rng: np.random.Generator, patience: float) -> Score:
        """`patience` is how many nominal seconds an exact value may take."""
        value = variance = penalty = 0.0
        for weight, summand in zip(self.weights, self.summands, strict=True):
            part: Value = summand.value(plans, rng, patience)
            if isinstance(summand, ClassSummand):
                penalty += weight * part.value
            else:
                value, variance = value + weight * part.value, variance + (weight * part.standard_error) ** 2
        return Score(value + penalty + self.divergence(plans), value, math.sqrt(variance))

    def divergence(self, plans: Plans) -> float:
        """What unbalanced plans pay for leaving their weights."""
        if not self.problem.unbalanced:
            return 0.0
        return self.chance * sum(polytope.divergence(plans[name]) for name, polytope in self.problem.polytopes.items())


def _quick_value(summand: Summand, plans: Plans, rng: np.random.Generator, sharp: bool) -> float:
    for name, degree in summand.degrees.items():
        gain, offset = summand.gain(plans, name, rng, sharp, whole=True)
        return offset - summand.unit * gain.inner(plans[name]) / degree
    return summand.value(plans, np.random.default_rng(0), 1.0).value
