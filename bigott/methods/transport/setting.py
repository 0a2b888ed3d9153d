"""What stays the same throughout a transport solve."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bigott.engine.state import State, generator
from bigott.errors import ProblemError
from bigott.execution.passes import Passes
from bigott.methods.transport.signatures import Signatures, describe
from bigott.methods.transport.work import Manner, Work
from bigott.objectives.objective import Objective, leading_strategy
from bigott.objectives.pairs import in_reach
from bigott.objectives.strategy import Form, Strategy, candidates_carried
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.rounding import any_plan
from bigott.problem.posed import Problem


@dataclass(frozen=True)
class Options:
    seed: int = 0
    informed: bool = True
    """Whether to start from signatures rather than from the product of the marginals."""
    given: Mapping[str, Plan] = field(default_factory=dict)
    epsilon: float | None = None
    finish: bool = True
    restarts: int | None = None
    max_iterations: int | None = None
    smoothing: float | None = None
    """The weight of each free plan's KL divergence from the product of its weights. It goes with `finish=False`."""


@dataclass(frozen=True, eq=False)
class Setting:
    """Mirror steps and the quick finish work on the tame objective. The centred one polishes the plans, and judges."""

    problem: Problem
    strategies: Sequence[Strategy]
    passes: Passes
    options: Options

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.problem, self.strategies, self.passes, smoothing=self.options.smoothing)

    @cached_property
    def signatures(self) -> dict[str, Signatures]:
        return describe(self.objective.tame)

    @cached_property
    def lead(self) -> Strategy:
        return leading_strategy(self.problem, self.strategies)

    @cached_property
    def step_time(self) -> float:
        return sum(strategy.step_time for strategy in self.strategies)

    @cached_property
    def exact(self) -> bool:
        return all(strategy.exact for strategy in self.strategies)

    @cached_property
    def direct(self) -> bool:
        """Whether steps to vertices could do without mirror steps before them."""
        return self.options.finish and self.options.epsilon is None and self.exact and not self.problem.unbalanced

    @cached_property
    def programme(self) -> bool:
        """Whether it is a linear programme, whose optimum prices could prove."""
        curved = self.problem.unbalanced or self.options.smoothing is not None
        return bool(self.problem.free) and self.problem.linear and not curved

    @cached_property
    def explores(self) -> bool:
        return bool(self.problem.free) and not (self.problem.linear and self.direct)

    @cached_property
    def finishes(self) -> bool:
        return bool(self.problem.free) and self.options.finish and all(strategy.sharp for strategy in self.strategies)

    @cached_property
    def polishes(self) -> bool:
        return self.finishes and all(map(in_reach, self.problem.comparisons, self.strategies, strict=False))

    @cached_property
    def snaps(self) -> bool:
        """Whether explored plans go to their nearest vertex. An exact finish gets there itself."""
        whole = all(polytope.share is None for polytope in self.problem.polytopes.values())
        left_to_finish = self.finishes and self.exact and whole
        return self.options.finish and not left_to_finish

    @cached_property
    def carried(self) -> int:
        return candidates_carried(max([2, *(len(term.axes) for term in self.problem.comparisons)]))

    def guide(self, manner: Manner) -> Objective:
        """The objective that an attempt explores."""
        return self.objective.tame if manner.tame else self.objective.centred

    def polytope(self, name: str, manner: Manner) -> Polytope:
        polytope = self.problem.polytopes[name]
        return polytope.tightened if manner.tight else polytope

    def rng(self, state: State[Work], *key: int) -> np.random.Generator:
        return generator(self.options.seed, state.attempt, len(state.history), *key)

    def is_last_step(self, state: State[Work]) -> bool:
        """Whether the step from this state is the last that `max_iterations` allows."""
        return len(state.history) + 1 >= (self.options.max_iterations or math.inf)

    def each_free(self, change: Callable[[Polytope, Plan], Plan], plans: Mapping[str, Plan]) -> dict[str, Plan]:
        return {**plans, **{name: change(self.problem.polytopes[name], plans[name]) for name in self.problem.free}}


def can_tighten(problem: Problem, strategies: Sequence[Strategy], options: Options) -> bool:
    """Whether unbalanced plans are first found as balanced ones, which may then be sparse.

    The price of a marginal needs the true gradient, under which the hubs of sparse tensors decide everything.
    """
    if not problem.unbalanced or problem.linear or options.epsilon is not None or not options.finish:
        return False
    for term, strategy in zip(problem.comparisons, strategies, strict=False):
        if strategy.form is Form.STREAMED or not strategy.sharp or (strategy.filled and not term.linear):
            return False
    return bool(problem.relational) and all(_has_balanced_plan(problem.polytopes[name]) for name in problem.free)


def _has_balanced_plan(polytope: Polytope) -> bool:
    try:
        return polytope.forbidden is None or any_plan(polytope.tightened) is not None
    except ProblemError:
        return False
