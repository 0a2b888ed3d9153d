"""Align two tensors, weigh given plans, or ask how they would be aligned."""

import inspect
import math
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from bigott.api.explanation import Explanation
from bigott.api.inputs import terms_of
from bigott.engine.runtime import RUNNING, Runtime
from bigott.errors import ConvergenceWarning, EstimateWarning, ProblemError
from bigott.losses.fitted import Function
from bigott.methods.transport.identification import Planned, plan_alignment
from bigott.methods.transport.method import Transport
from bigott.methods.transport.posing import fixed_objective, movable_time, plan_transport
from bigott.methods.transport.setting import Options, Setting
from bigott.planning.outline import check_items
from bigott.planning.overrides import Overrides
from bigott.planning.strategies import job_of
from bigott.plans.base import Plan
from bigott.plans.given import given_plan
from bigott.problem.checks import by_plan, checked_count, make_problem
from bigott.problem.posed import Problem
from bigott.result import Result

ByPlan = Mapping[str, Any] | None

_EXACT_SECONDS = 600.0
"""Nominal seconds that `objective` spends on an exact value before it settles for an estimate."""
_CONSTRAINTS = "weights", "known", "forbidden", "fixed", "mass", "unbalanced"


def align(
    source: Any,
    target: Any = None,
    axes: str | None = None,
    *,
    loss: str | Function = "square",
    weights: ByPlan = None,
    features: ByPlan = None,
    costs: ByPlan = None,
    known: ByPlan = None,
    forbidden: ByPlan = None,
    fixed: ByPlan = None,
    mass: float | ByPlan = None,
    unbalanced: Any = None,
    smoothing: float | None = None,
    init: Any = None,
    seed: int | None = 0,
    memory: int | str | None = None,
    client: Any = None,
    device: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    gradient: str = "auto",
    rank: int | None = None,
    samples: int | None = None,
    plans: str = "auto",
    epsilon: float | None = None,
    finish: bool = True,
    restarts: int | None = None,
    max_iterations: int | None = None,
) -> Result:
    """Find the plans T that minimise the sum of loss(source[i...], target[k...]) * product over d of T_d[i_d, k_d].

    >>> path = np.eye(4, k=1)
    >>> align(path, path[::-1, ::-1], "aa").plans["a"].matching()
    array([3, 2, 1, 0])

    Parameters
    ----------
    source, target
        Tensors, paths of stores, DataFrames, or arrays of NumPy, SciPy, pydata/sparse or Dask. For a fused problem,
        `source` is a list of `Term`, `Cost` and `ClassPenalty`, and there is no `target`.
    axes
        One character for each axis; equal characters share a plan, and a final ":" marks an axis of features.
    loss
        "square", "absolute", "kl", or a function of two arrays that works element by element.
    weights, features
        By plan, a pair for the source's and the target's items.
    costs
        By plan, a matrix of what each pair costs, dense or sparse. Infinity forbids the pair.
    known, forbidden
        By plan, rows of (source id, target id). DataFrames and Series go by their labels here as everywhere.
    fixed
        By plan, a plan, a matrix, a matching, or "same" where both sides have the same ids.
    mass, unbalanced
        Make the first plan, or each plan in a dict, partial or unbalanced. `True` lets the price follow the fit.
    smoothing
        Add this times each plan's KL divergence from the product of its weights, for soft plans. It is in the units of
        the objective, like POT's `reg` and `epsilon`, and is no part of the result's `value`.
    init
        An earlier result, or plans by name, to start from; or "independent" for the product of the weights.
    memory, client, device
        The budget, such as "2GB"; a `dask.distributed.Client`; "auto", "cpu" or "gpu".
    checkpoint, progress
        A store to keep the state in, and to resume from; whether to show a bar.
    gradient, rank, samples, plans, epsilon, finish, restarts, max_iterations
        Overrides of what the solver chooses. docs/solving.md describes each.
    """
    runtime, pose = _posed(SimpleNamespace(**locals()))
    result = Result.of(runtime.solve(pose), runtime.inputs)
    if result.status == "max_iterations":
        message = f"The plans were still improving after {len(result.records)} steps. To go on, pass init=result."
        message += " A larger `smoothing` converges sooner, and needs fewer digits." if smoothing else ""
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


def explain(*arguments: Any, **keywords: Any) -> Explanation:
    """The stages, routes, memory and work of `align` with the same arguments. Stores' entries are not read."""
    given = inspect.signature(align).bind(*arguments, **keywords)
    given.apply_defaults()
    runtime, pose = _posed(SimpleNamespace(**given.arguments))
    transport = pose()
    return Explanation.of(transport, transport.setting, runtime, transport.reserved, transport.alone)


explain.__signature__ = inspect.signature(align).replace(return_annotation="Explanation")  # type: ignore[attr-defined]


def objective(
    source: Any,
    target: Any = None,
    plans: Any = None,
    axes: str | None = None,
    *,
    loss: str | Function = "square",
    memory: int | str | None = None,
    client: Any = None,
) -> float:
    """The sum of loss(source[i...], target[k...]) * product over d of plans[axes[d]][i_d, k_d].

    `plans` is a result, or a dict of plans, matrices or matchings by name. For a fused problem, `source` is a list of
    terms. Where the exact sum would take hours, it is estimated, and an `EstimateWarning` gives the standard error.

    >>> objective(np.array([0.0, 2.0]), np.array([1.0]), {"a": [[0.5], [0.5]]}, "a")
    1.0
    """
    runtime, fixed = Runtime(memory=memory, client=client), plans.plans if isinstance(plans, Result) else plans
    check = partial(check_items, resources=runtime.resources, plan=plan_transport, fixed=fixed)
    terms = terms_of(source, target, axes, loss, None, None, runtime.resources.budget, check)
    problem = make_problem(terms, fixed=fixed, literal=True)
    if problem.free:
        raise ProblemError(f"The objective needs a plan for {problem.free[0]!r}, as in {{{problem.free[0]!r}: plan}}.")
    with runtime.working_on([side for term in problem.comparisons for side in term.sides]):
        whole = fixed_objective(problem, runtime.resources, runtime.passes)
        score = whole.score(problem.fixed, np.random.default_rng(0), _EXACT_SECONDS)
    if score.standard_error:
        message = f"The objective {score.value:.6g} is an estimate, with standard error {score.standard_error:.2g}."
        warnings.warn(message, EstimateWarning, stacklevel=2)
    return score.value


def _posed(call: SimpleNamespace) -> tuple[Runtime, Callable[[], Transport]]:
    """From the arguments of `align`."""
    data = call.source, call.target, call.features, call.costs
    runtime = Runtime(data, call.seed, **{name: getattr(call, name) for name in RUNNING})
    options, overrides = _options(call, runtime.seed), Overrides(call.gradient, call.plans, call.rank, call.samples)
    plan = partial(plan_alignment, options=options, overrides=overrides)
    check = partial(check_items, resources=runtime.resources, plan=plan, fixed=call.fixed, unbalanced=call.unbalanced)
    terms = terms_of(*data[:2], call.axes, call.loss, *data[2:], runtime.resources.budget, check)
    problem = make_problem(terms, seed=runtime.seed, **{name: getattr(call, name) for name in _CONSTRAINTS})
    if options.smoothing and not all(polytope.balanced for polytope in problem.polytopes.values()):
        raise ProblemError(
            "`smoothing` needs plans that keep to their weights, so it takes neither `mass` nor `unbalanced`. "
            "For soft plans with those, use finish=False."
        )

    def pose() -> Transport:
        planned = runtime.plan(partial(plan, problem), job_of(problem), partial(_movable, problem))
        started = replace(options, given=_given_plans(problem, call.init))
        setting = Setting(problem, planned.strategies, runtime.passes, started)
        return Transport(setting, overrides, planned.identification, planned.spacing)

    return runtime, pose


def _movable(problem: Problem, planned: Planned) -> float:
    return (
        planned.spacing.time if planned.spacing and planned.spacing.alone else movable_time(problem, planned.strategies)
    )


def _options(call: SimpleNamespace, seed: int) -> Options:
    epsilon, smoothing = _positive(call.epsilon, "epsilon"), _positive(call.smoothing, "smoothing")
    if smoothing and epsilon:
        raise ProblemError(
            "`smoothing` chooses its own steps, so it takes no `epsilon`. What POT calls epsilon is `smoothing`."
        )
    if isinstance(call.init, str) and call.init != "independent":
        raise ProblemError(f"init={call.init!r} must be 'independent', an earlier result, or a dict of plans by name.")
    return Options(
        seed=seed,
        informed=not isinstance(call.init, str),
        epsilon=epsilon,
        finish=bool(call.finish) and smoothing is None,
        restarts=checked_count(call.restarts, "restarts", 0),
        max_iterations=checked_count(call.max_iterations, "max_iterations", 1),
        smoothing=smoothing,
    )


def _positive(value: Any, name: str) -> float | None:
    if value is not None and (isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) < math.inf)):
        raise ProblemError(f"{name}={value!r} must be a positive number.")
    return None if value is None else float(value)


def _given_plans(problem: Problem, init: Any) -> dict[str, Plan]:
    if isinstance(init, str):
        return {}
    listed = by_plan(init.plans if isinstance(init, Result) else init, "init", list(problem.polytopes))
    free = {name: plan for name, plan in listed.items() if name in problem.free}
    return {name: given_plan(plan, problem.polytopes[name], own_marginals=True) for name, plan in free.items()}
