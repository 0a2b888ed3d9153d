"""From a problem to the strategies of its terms."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bigott.errors import ProblemError
from bigott.execution.passes import Passes
from bigott.methods.transport.setting import Options, can_tighten
from bigott.objectives.objective import Objective
from bigott.objectives.routes.base import routes
from bigott.objectives.strategy import Strategy
from bigott.objectives.workload import MIRROR
from bigott.planning.budget import ShortfallError, within_budget
from bigott.planning.overrides import Overrides
from bigott.planning.resources import Resources
from bigott.planning.strategies import choose_strategies, job_of
from bigott.problem.posed import Problem


def plan_transport(
    problem: Problem, resources: Resources, options: Options | None = None, overrides: Overrides | None = None
) -> list[Strategy]:
    """A fixed step, smoothing or a price on marginals needs dense plans."""
    options, overrides = options or Options(), overrides or Overrides()
    if options.smoothing is not None:
        return _for_smoothing(problem, resources, overrides)
    if problem.linear and overrides.plans == "auto" and (overrides.route or not options.finish):
        # Only the search for the optimum does as well on shortlists. Mirror steps on filled tensors do not.
        with suppress(ShortfallError):
            if any(side.filled for term in problem.comparisons for side in term.sides):
                return choose_strategies(problem, resources, replace(overrides, plans="dense"))
    if options.epsilon is None:
        strategies = choose_strategies(problem, resources, overrides)
        if not problem.unbalanced or strategies[0].dense_plans or can_tighten(problem, strategies, options):
            return strategies
    if overrides.plans == "sparse":
        raise ProblemError(
            "`epsilon` and `unbalanced` need dense plans here. For sparse ones that overlap in part, use `mass`."
        )
    return choose_strategies(problem, resources, replace(overrides, plans="dense"))


def _for_smoothing(problem: Problem, resources: Resources, overrides: Overrides) -> list[Strategy]:
    """Dense plans and exact routes, since no finish would mend what an approximate gradient leaves."""
    if overrides.plans == "sparse":
        raise ProblemError("`smoothing` gives every pair some mass, so it needs dense plans. Leave out plans='sparse'.")
    exact = [route.name for route in routes().values() if route.exact]
    found, shortfall = [], None
    for gradient in [overrides.gradient] if overrides.route else ["auto", *exact]:
        try:
            strategies = choose_strategies(problem, resources, replace(overrides, plans="dense", gradient=gradient))
        except ShortfallError as error:
            shortfall = error
            continue
        if all(strategy.exact for strategy in strategies):
            if gradient == "auto":
                return strategies
            found.append(strategies)
    if found:
        return min(found, key=lambda strategies: sum(strategy.step_time for strategy in strategies))
    raise shortfall or ProblemError(
        f"`smoothing` needs the exact gradient of every term, which gradient={overrides.gradient!r} does not give "
        f"here. Use one of: {', '.join(exact)}."
    )


def replanned(problem: Problem, resources: Resources, promised: list[Strategy]) -> list[Strategy]:
    """For a solve within another, whose budget was checked on an outline: that one's strategies if no others fit."""
    try:
        return plan_transport(problem, resources)
    except ShortfallError:
        return promised


def movable_time(problem: Problem, strategies: Sequence[Strategy]) -> float:
    """What a GPU could take over of a step. Sparse plans, linear problems and users' losses stay on the host."""
    if problem.linear or not strategies[0].dense_plans or not all(term.loss.built_in for term in problem.comparisons):
        return 0.0
    cells = sum(math.prod(problem.polytopes[name].shape) for name in problem.free)
    return sum(strategy.step_time for strategy in strategies) + MIRROR * cells


def fixed_objective(problem: Problem, resources: Resources, passes: Passes) -> Objective:
    """The objective of a problem whose plans are all fixed, on the host."""
    strategies = within_budget(lambda own: plan_transport(problem, own), resources.without_gpus(), job_of(problem))
    return Objective(problem, strategies, passes)
