"""Which starts a solve tries, and in what order."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bigott.errors import ProblemError
from bigott.gradients.strategy import EXACT, Strategy
from bigott.gradients.summands import TensorSummand
from bigott.gradients.total import Total
from bigott.plans.base import Plan
from bigott.plans.rounding import any_plan
from bigott.problem.posed import Problem
from bigott.solvers.signatures import Signatures

_NOISE = 0.05
"""Enough to tell symmetric items apart, and too little to outweigh their signatures."""
_FAINT = 1e-5
"""Enough to outweigh rounding, which goes by the items' places."""
_MOST_ATTEMPTS = 32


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


class Attempt(NamedTuple):
    trust: float
    """How much the signatures count in the start."""
    noise: float
    explore: bool = True
    relative: bool = True
    """Whether gains on sparse tensors count relative to the items' energies while exploring."""
    stiffness: float = 1.0
    """Unbalanced plans start this stiff, because the cheapest way for soft plans to agree is to keep one pair."""
    tame: bool = True
    """Whether wild values are tamed while exploring."""
    held: bool = False
    """Whether unbalanced plans keep to their weights until their pairs are found, and are loosened only then."""
    following: bool = True
    """Whether a price that follows the fit does so while exploring. If not, it falls to its least."""


def plan_attempts(
    total: Total, options: Options, polishing: bool, signatures: Callable[[], Mapping[str, Signatures]]
) -> list[Attempt]:
    problem, strategies = total.problem, total.strategies
    direct = options.finish and options.epsilon is None and not problem.unbalanced
    direct &= all(strategy.soft in EXACT for strategy in strategies)
    if not problem.free or (problem.linear and direct):
        return [Attempt(0.0, 0.0, explore=False, tame=not polishing)]
    first = _first_attempt(total, options)
    needed, further = [first], []
    # The relative rule sees neither costs nor penalties, so the true gradient gets a try of its own.
    if first.relative and not total.lead.filled:
        if not all(own.guides or isinstance(own, TensorSummand) for own in total.summands):
            needed.append(first._replace(relative=False))
        elif any(polytope.share is not None for polytope in problem.polytopes.values()):
            further.append(first._replace(relative=False))
    # What looks wild may be the signal, above a floor of noise.
    if total.tame is not total.centred and not problem.linear:
        needed.append(first._replace(tame=False))
    if first.noise == _FAINT:
        further += [first._replace(noise=0.0), first._replace(noise=_NOISE)]
    if direct and total.lead.dense_plans and total.lead.filled:
        further += [Attempt(0.0, _NOISE), Attempt(0.0, 0.0, explore=False)]
    adaptive = any(polytope.adaptive for polytope in problem.polytopes.values())
    # Where the sides overlap in part, a poor fit may be one that a lower price would mend.
    if adaptive and not (first.held or problem.linear):
        needed.append(first._replace(following=False))
    if problem.unbalanced and total.lead.dense_plans and not (first.held and adaptive):
        further += [first._replace(relative=False, held=False)] * first.held
        further += [Attempt(trust, _NOISE, relative=False, stiffness=0.01, following=False) for trust in (1.0, 0.0)]
    attempts = needed + further
    if options.restarts is None:
        count = max(len(needed), _affordable(total, len(attempts), signatures))
    else:
        count = 1 + options.restarts
    return (attempts + [first._replace(trust=0.5 * (number % 2), noise=2.0) for number in range(count)])[:count]


def can_hold(problem: Problem, strategies: Sequence[Strategy], options: Options) -> bool:
    """Whether unbalanced plans are first found as balanced ones, which may then be sparse.

    The price of a marginal needs the true gradient, under which the hubs of sparse tensors decide everything.
    """
    if not problem.unbalanced or problem.linear or options.epsilon is not None or not options.finish:
        return False
    for term, strategy in zip(problem.comparisons, strategies, strict=False):
        if strategy.form == "streamed" or not strategy.sharp or (strategy.filled and not term.linear):
            return False
    try:
        for name in problem.free:
            any_plan(problem.polytopes[name].held)
    except ProblemError:
        return False
    return any(not term.linear for term in problem.comparisons)


def _first_attempt(total: Total, options: Options) -> Attempt:
    problem, lead = total.problem, total.lead
    held = can_hold(problem, total.strategies, options)
    relative = options.epsilon is None and (held or not problem.unbalanced)
    if not options.informed:
        return Attempt(0.0, 0.0, relative=relative, held=held)
    # Known pairs break symmetries by themselves, and more noise would grow into rivals of what they imply.
    noise = _NOISE if all(polytope.known is None for polytope in problem.polytopes.values()) else _FAINT
    # A sampled gain sees a pair only as often as the plan draws it, so it needs a sharper start.
    trust = 1.4 if lead.soft == "sampled" and not lead.filled else 1.0
    return Attempt(trust, noise, relative=relative, held=held)


def _affordable(total: Total, planned: int, signatures: Callable[[], Mapping[str, Signatures]]) -> int:
    """Restarts are for problems that take moments, and most of all for those whose items look alike."""
    problem = total.problem
    time = total.step_time + 5e-9 * sum(math.prod(problem.polytopes[name].shape) for name in problem.free)
    if problem.linear or time > 0.02:
        return 1
    alike = any(len(np.unique(side.round(2), axis=0)) <= len(side) / 2 for side, _, _ in signatures().values())
    return max(planned, min(_MOST_ATTEMPTS, int((0.02 if alike else 2e-5) / time)))
