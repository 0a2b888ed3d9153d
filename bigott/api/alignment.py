"""Align two tensors, weigh given plans, or ask how either would be done."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from bigott.api.explanation import Explanation
from bigott.api.inputs import terms_of
from bigott.api.running import Runtime, checked_count
from bigott.errors import ConvergenceWarning, EstimateWarning, ProblemError
from bigott.execution.progress import progress_bar
from bigott.gradients.choice import Wishes
from bigott.gradients.strategy import Strategy
from bigott.gradients.total import Total
from bigott.losses import Function
from bigott.plans.given import given_plan
from bigott.problem.checks import by_plan, make_problem
from bigott.problem.posed import Problem
from bigott.problem.terms import Term
from bigott.result import Result
from bigott.solvers.attempts import Options, can_hold
from bigott.solvers.driver import Callback, Solver
from bigott.solvers.state import State
from bigott.storage.overlap import paths_in

ByPlan = Mapping[str, Any] | None

_PATIENCE = 600.0
"""Nominal seconds that `objective` spends on an exact value before it settles for an estimate."""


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
    init
        An earlier result, or plans by name, to start from; or "independent" for the product of the weights.
    memory, client, device
        The budget, such as "2GB"; a `dask.distributed.Client`; "auto", "cpu" or "gpu".
    checkpoint
        A store to keep the state in, and to resume from.
    gradient, rank, samples, plans, epsilon, finish, restarts, max_iterations
        Overrides of what the solver chooses. docs/solving.md describes each.
    """
    saver, inputs = None, paths_in([source, target, features, costs])
    if checkpoint is not None:
        from bigott.solvers.checkpoints import Checkpoint

        saver = Checkpoint(checkpoint, inputs)
        # What is free changes from run to run, and the route must not.
        memory = saver.budget if memory is None else memory
    runtime = Runtime.of(memory, client)
    terms = terms_of(source, target, axes, loss, features, costs, runtime.resources.budget, fixed)
    seed = int(np.random.default_rng().integers(2**63)) if seed is None else checked_count(seed, "seed", 0)
    pairs: dict[str, Any] = {"known": known, "forbidden": forbidden, "fixed": fixed}
    problem = make_problem(terms, seed=seed, weights=weights, mass=mass, unbalanced=unbalanced, **pairs)
    options = _options(problem, seed, init, epsilon, finish, restarts, max_iterations)
    wishes, strategies = _planned(runtime, problem, Wishes(gradient, plans, rank, samples), options, device)
    state = saver.resume(problem, options, wishes, runtime.resources.budget) if saver else State()
    with ExitStack() as stack:
        passes = stack.enter_context(runtime.passes([side for term in problem.comparisons for side in term.sides]))
        callbacks: list[Callback] = [_reporter(stack.enter_context(progress_bar("aligning", progress, unit=" steps")))]
        result = Solver(Total(problem, strategies, passes), options).solve(
            state, [*callbacks, saver] if saver else callbacks
        )
    if result.status == "max_iterations":
        message = f"The plans were still improving after {len(result.records)} steps. To go on, pass init=result."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return replace(result, inputs=inputs)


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
    with _at_plans(source, target, plans, axes, loss, Runtime.of(memory, client)) as total:
        score = total.score(total.problem.fixed, np.random.default_rng(0), _PATIENCE)
    if score.standard_error:
        message = f"The objective {score.value:.6g} is an estimate, with standard error {score.standard_error:.2g}."
        warnings.warn(message, EstimateWarning, stacklevel=2)
    return score.value


def misfit(term: Term, result: Result, memory: int | str | None, client: Any) -> float:
    """A term's objective without what outliers, offsets and units add to it, for comparing two results."""
    with _at_plans([term], None, result, None, "square", Runtime.of(memory, client)) as total:
        return total.tame.score(total.problem.fixed, np.random.default_rng(0), 1.0).value - total.tame.floor


@contextmanager
def _at_plans(source: Any, target: Any, plans: Any, axes: str | None, loss: Any, runtime: Runtime) -> Iterator[Total]:
    fixed = plans.plans if isinstance(plans, Result) else plans
    terms = terms_of(source, target, axes, loss, None, None, runtime.resources.budget, fixed)
    problem = make_problem(terms, fixed=fixed, literal=True)
    if problem.free:
        raise ProblemError(f"The objective needs a plan for {problem.free[0]!r}, as in {{{problem.free[0]!r}: plan}}.")
    strategies = runtime.strategies(problem, Wishes(), "cpu")
    with runtime.passes([side for term in problem.comparisons for side in term.sides]) as passes:
        yield Total(problem, strategies, passes)


def explain(
    source: Any,
    target: Any = None,
    axes: str | None = None,
    *,
    loss: str | Function = "square",
    features: ByPlan = None,
    costs: ByPlan = None,
    memory: int | str | None = None,
    client: Any = None,
    device: str = "auto",
    gradient: str = "auto",
    rank: int | None = None,
    samples: int | None = None,
    plans: str = "auto",
    epsilon: float | None = None,
    **constraints: Any,
) -> Explanation:
    """The routes, memory and work that `align` would use with the same arguments. Stores' entries are not read.

    `constraints` are `weights`, `known`, `forbidden`, `fixed`, `mass` and `unbalanced`.
    """
    if unknown := set(constraints) - {"weights", "known", "forbidden", "fixed", "mass", "unbalanced"}:
        raise TypeError(f"explain() got an unexpected keyword argument {unknown.pop()!r}")
    runtime = Runtime.of(memory, client)
    terms = terms_of(source, target, axes, loss, features, costs, runtime.resources.budget, constraints.get("fixed"))
    problem = make_problem(terms, **constraints)
    _, strategies = _planned(runtime, problem, Wishes(gradient, plans, rank, samples), Options(epsilon=epsilon), device)
    return Explanation(problem, strategies, runtime.resources)


def _planned(
    runtime: Runtime, problem: Problem, wishes: Wishes, options: Options, device: str
) -> tuple[Wishes, list[Strategy]]:
    """The strategies, and the wishes that they came from. A fixed step or a price on marginals needs dense plans."""
    if options.epsilon is None and not problem.unbalanced:
        return wishes, runtime.strategies(problem, wishes, device)
    if options.epsilon is None:
        strategies = runtime.strategies(problem, wishes, device)
        if not strategies[0].dense_plans and can_hold(problem, strategies, options):
            return wishes, strategies
    if wishes.plans == "sparse":
        raise ProblemError(
            "`epsilon` and `unbalanced` need dense plans here. For sparse ones that overlap in part, use `mass`."
        )
    wishes = replace(wishes, plans="dense")
    return wishes, runtime.strategies(problem, wishes, device)


def _options(
    problem: Problem, seed: int, init: Any, epsilon: Any, finish: bool, restarts: Any, max_iterations: Any
) -> Options:
    if epsilon is not None and not (isinstance(epsilon, Real) and 0 < float(epsilon) < math.inf):
        raise ProblemError(f"epsilon={epsilon!r} must be a positive number.")
    if isinstance(init, str) and init != "independent":
        raise ProblemError(f"init={init!r} must be 'independent', an earlier result, or a dict of plans by name.")
    starts = None if isinstance(init, str) else init.plans if isinstance(init, Result) else init
    given = {
        name: given_plan(plan, problem.polytopes[name], own_marginals=True)
        for name, plan in by_plan(starts, "init", list(problem.polytopes)).items()
        if name in problem.free
    }
    return Options(
        seed=seed,
        informed=not isinstance(init, str),
        given=given,
        epsilon=None if epsilon is None else float(epsilon),
        finish=bool(finish),
        restarts=checked_count(restarts, "restarts", 0),
        max_iterations=checked_count(max_iterations, "max_iterations", 1),
    )


def _reporter(bar: Any) -> Callback:
    def report(state: State) -> None:
        if state.history and not bar.disable:
            last = state.history[-1]
            bar.set_postfix_str(f"{last.phase}, value {last.value:.4g}, sharpness {last.sharpness:.2f}", refresh=False)
            bar.update(len(state.history) - bar.n)

    return report
