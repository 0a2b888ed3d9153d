"""Lay out a problem's plans, and share what is left of the budget among its terms."""

import math
from contextlib import suppress
from typing import NamedTuple

from bigott.errors import ProblemError
from bigott.objectives.footprint import plan_bytes
from bigott.objectives.strategy import Strategy
from bigott.planning.budget import Budget, ShortfallError
from bigott.planning.overrides import Overrides
from bigott.planning.resources import Resources
from bigott.planning.terms import TermPlanner
from bigott.problem.posed import Comparison, Problem

_DENSE_PLAN_CELLS = 2**24
"""Past this, a dense plan is kept only where a sparse one would do worse."""


class _PlanLayout(NamedTuple):
    dense: bool
    gpu: bool = False


def choose_strategies(problem: Problem, resources: Resources, overrides: Overrides) -> list[Strategy]:
    """A strategy for each of `problem.comparisons`. They agree on how plans are held.

    If there are only costs, there is one strategy, which says no more than that.
    """
    *preferred, last = _layouts(problem, resources, overrides)
    for layout in preferred:
        with suppress(ShortfallError):
            return _fit(problem, resources, overrides, layout)
    return _fit(problem, resources, overrides, last)


def job_of(problem: Problem) -> str:
    """How a refusal names a problem."""
    return "plans of " + " and ".join("{:,} x {:,}".format(*own.shape) for own in problem.polytopes.values())


def too_large_for_dense(problem: Problem) -> bool:
    return any(math.prod(problem.polytopes[name].shape) > _DENSE_PLAN_CELLS for name in problem.free)


def _layouts(problem: Problem, resources: Resources, overrides: Overrides) -> list[_PlanLayout]:
    dense, sparse = _PlanLayout(dense=True, gpu=resources.gpu > 0), _PlanLayout(dense=False)
    if overrides.plans != "auto":
        return [dense if overrides.plans == "dense" else sparse]
    if too_large_for_dense(problem) and not _suffers_from_sparse_plans(problem):
        return [sparse]
    return list(dict.fromkeys([dense, dense._replace(gpu=False), sparse]))


def _suffers_from_sparse_plans(problem: Problem) -> bool:
    if not problem.comparisons:
        return problem.dense_costs
    if problem.linear and not problem.dense_costs and all(term.loss.products for term in problem.comparisons):
        return False  # The search for the optimum needs only shortlists, and factors give their costs.
    filled = any(side.filled for term in _leading(problem) for side in term.sides)
    # Joining entries through a soft sparse plan finds nothing when three or more indices must all be right.
    return filled or any(problem.degree(name) > 2 for name in problem.free)


def _leading(problem: Problem) -> list[Comparison]:
    return problem.relational or problem.comparisons


def _fit(problem: Problem, resources: Resources, overrides: Overrides, layout: _PlanLayout) -> list[Strategy]:
    host, gpu, workers_gpu = Budget.all_of(resources)
    host.take(plan_bytes(problem, layout.dense and not layout.gpu), "dense plans" if layout.dense else "sparse plans")
    if layout.gpu:
        gpu.take(plan_bytes(problem, True), "dense plans")
    if not problem.comparisons:
        if overrides.route:
            raise ProblemError("`gradient` chooses how tensors are compared, and this problem has only costs.")
        return [Strategy(layout.dense, gpu=layout.gpu)]
    # The smallest terms go first, and leave what they do not need of their shares to the others.
    terms, chosen = sorted(problem.comparisons, key=lambda term: term.source.nnz + term.target.nnz), {}
    for number, term in enumerate(terms):
        waiting, own = len(terms) - number, overrides if term in _leading(problem) else Overrides()
        planner = TermPlanner(term, resources, own, layout.dense, layout.gpu)
        chosen[term] = planner.strategy(host.part(waiting), workers_gpu.part(waiting))
        host.left -= chosen[term].memory
        workers_gpu.left -= chosen[term].gpu_memory
    return [chosen[term] for term in problem.comparisons]
