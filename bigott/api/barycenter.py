"""The barycenter of tensors (Definition 1 of the paper)."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from bigott.api.alignment import ByPlan, align
from bigott.api.inputs import tensor_of
from bigott.api.running import Runtime, checked_count
from bigott.errors import BudgetError, ConvergenceWarning, ProblemError
from bigott.losses import Function, Loss
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.sparse import SparsePlan
from bigott.problem.axes import checked_axes, lined_up, plan_names
from bigott.problem.checks import by_plan
from bigott.problem.posed import FEATURES
from bigott.solvers.barycenter import MOST_STEPS, affordable_starts, finish, polished, starts
from bigott.solvers.barycenter_fits import MeanFit, Member, Plans
from bigott.solvers.barycenter_members import (
    barycenter_shape,
    check_plans,
    make_members,
    polytope_to,
    shared_loss,
    tamed_members,
)
from bigott.solvers.barycenter_search import SearchFit
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor

_MOST_STARTS = 8
_REALIGNED = 2**22
"""Inputs with up to this many cells get one more start, from the full solver's plans to the best barycenter."""


@dataclass(frozen=True, eq=False, repr=False)
class Barycenter:
    tensor: np.ndarray
    plans: list[dict[str, Plan]]
    """For each input, its plans by name, from its own items to the barycenter's."""
    value: float
    """The objective of `tensor` and `plans`, summed over the inputs with their shares."""
    status: str
    """Why the run ended: "converged" or "max_iterations"."""

    def __repr__(self) -> str:
        return f"<Barycenter of {len(self.plans)}: shape {self.tensor.shape}, value {self.value:.6g}, {self.status}>"


def barycenter(
    tensors: Sequence[Any],
    axes: str | None = None,
    sizes: Mapping[str, int] | None = None,
    *,
    shares: Sequence[float] | None = None,
    weights: ByPlan = None,
    proportions: ByPlan = None,
    loss: str | Function = "square",
    init: Any = None,
    seed: int | None = 0,
    memory: int | str | None = None,
    client: Any = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
) -> Barycenter:
    """Find the tensor C that minimises the sum over b of shares[b] * OTT(C, tensors[b]).

    >>> barycenter([np.array([0.0, 4.0]), np.array([6.0, 2.0])], "a", {"a": 1}).tensor
    array([3.])

    Parameters
    ----------
    tensors
        A list of anything that `align` takes.
    sizes
        By plan, how many items the barycenter has.
    shares
        How much each input counts. The default is equally.
    weights
        By plan, a list with the weights of each input's items, or None for equal ones.
    proportions
        By plan, the weights of the barycenter's items, or "free" to learn them. The default is equal ones.
    loss
        As in `align`, with the barycenter's value as its first argument.
    init
        A barycenter to start from, as an array. Small inputs also get other starts, and the best is kept.
    restarts, max_iterations
        Overrides of how many more starts are tried, and of how many steps each may take.
    """
    runtime = Runtime.of(memory, client)
    inputs = _inputs(tensors, runtime.resources.budget)
    axes = checked_axes(inputs[0], inputs[0], axes)
    flat, inputs = len(axes) == 1, [lined_up(inputs[0], tensor, axes)[1] for tensor in inputs]
    if flat:
        check_plans(inputs, axes, {axes: 1}, runtime.resources.budget)
        inputs, axes = [DenseTensor(x.to_dense()[:, None], [x.ids(0), None]) for x in inputs], axes + FEATURES
    rng = np.random.default_rng(checked_count(seed, "seed", 0))
    limit, more = checked_count(max_iterations, "max_iterations", 1), checked_count(restarts, "restarts", 0)
    function, limit = shared_loss(loss, inputs), limit or MOST_STEPS
    given: dict[str, Any] = {"shares": shares, "weights": weights, "proportions": proportions}
    with gathered(inputs, axes, sizes, runtime, seed=int(rng.spawn(1)[0].integers(2**62)), **given) as members:
        tame = tamed_members(members, function)
        means = MeanFit(tame, logarithmic=function.name == "kl")
        count = 1 + more if more is not None else affordable_starts(means, _MOST_STARTS)
        begun = starts(means, count - (init is not None), rng)
        first = [] if init is None else [_aligned(members, _checked_init(init, members, flat), loss, runtime, rng)]
        fit = means if function.name in ("square", "kl") else SearchFit(tame, function)
        best = min((finish(fit, plans, limit) for plans in chain(first, begun)), key=lambda s: s.value)
        if len(members) > 1 and init is None and best.tensor.any() and max(x.size for x in inputs) <= _REALIGNED:
            with suppress(BudgetError):
                again = finish(fit, _aligned(tame, best.tensor, loss, runtime, rng), limit)
                best = min(best, again, key=lambda s: s.value)
        exact = SearchFit(members, function, width=means.span[1] - means.span[0])
        best = polished(exact, best, None if tame is not members else _size(function, means), limit)
    if not best.converged:
        message = "The barycenter was still improving. To go on, pass its tensor as `init`."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Barycenter(
        best.tensor[:, 0] if flat else best.tensor,
        [
            {name: _published(plan, member.polytopes[name].seed) for name, plan in own.items()}
            for member, own in zip(members, best.plans, strict=True)
        ],
        best.value,
        "converged" if best.converged else "max_iterations",
    )


@contextmanager
def gathered(
    tensors: Sequence[Tensor],
    axes: str,
    sizes: ByPlan,
    runtime: Runtime,
    *,
    shares: Any = None,
    weights: ByPlan = None,
    proportions: ByPlan = None,
    seed: int = 0,
) -> Iterator[list[Member]]:
    """The members of a barycenter, ready for passes."""
    for tensor in tensors:
        checked_axes(tensors[0], tensor, axes)
    names = plan_names(axes)
    sizes, proportions = by_plan(sizes, "sizes", names), by_plan(proportions, "proportions", names)
    weights, polytopes = by_plan(weights, "weights", names), [dict[str, Polytope]() for _ in tensors]
    for name in names:
        if sizes.get(name) is None:
            raise ProblemError(f"Say how many items the barycenter has for plan {name!r}, as in sizes={{{name!r}: 5}}.")
        sizes[name] = checked_count(sizes[name], f"sizes[{name!r}]", 1)
    check_plans(tensors, axes, sizes, runtime.resources.budget)
    for name in names:
        size, listed = sizes[name], weights.get(name, [None] * len(tensors))
        if not isinstance(listed, list | tuple) or len(listed) != len(tensors):
            raise ProblemError(f"The weights of plan {name!r} must be a list with an entry for each input.")
        # Each input breaks its ties in an order of its own, or those with one numbering would agree by that alone.
        for number, (own, tensor, given) in enumerate(zip(polytopes, tensors, listed, strict=True)):
            own[name] = polytope_to(tensor, axes, name, size, proportions.get(name), given, seed + number)
    with runtime.passes(tensors) as passes:
        yield make_members(tensors, axes, polytopes, _shares(shares, len(tensors)), runtime.resources, passes)


def _inputs(tensors: Any, budget: int) -> list[Tensor]:
    if not isinstance(tensors, list | tuple) or not tensors:
        raise ProblemError("A barycenter needs a list of one or more tensors, as in barycenter([x], ...).")
    inputs = [tensor_of(data, f"input {number}", budget) for number, data in enumerate(tensors)]
    if len({tensor.order for tensor in inputs}) > 1:
        raise ProblemError(f"The inputs' orders differ: their shapes are {[tensor.shape for tensor in inputs]}.")
    return inputs


def _shares(shares: Any, count: int) -> list[float]:
    try:
        values = (
            np.ones(count) if shares is None else Items(np.ones(count)).arrange(shares, "shares", np.nan).astype(float)
        )
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (count,) or not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise ProblemError(f"shares={shares!r} must be {count} numbers, one an input: none negative, and not all 0.")
    return list(values / values.sum())


def _size(loss: Loss, fit: MeanFit) -> float:
    """The loss between the origin of float32 sums and the values furthest from it."""
    return float(abs(loss(np.array(fit.span), np.array([fit.map.origin]))).max())


def _checked_init(init: Any, members: Sequence[Member], flat: bool) -> np.ndarray:
    first = members[0]
    tensor = lined_up(first.held.given, tensor_of(init, "`init`"), first.axes)[1]
    shape = barycenter_shape(first.held.tensor, first.axes, first.polytopes)
    if tensor.shape != (wanted := shape[:1] if flat else shape):
        raise ProblemError(f"`init` has shape {tensor.shape}, but the barycenter has shape {wanted}.")
    if not flat:
        checked_axes(first.held.given, tensor, first.axes)
    if not tensor.nnz:
        raise ProblemError("`init` is all 0, which every plan fits equally well. Leave it out.")
    return tensor.to_dense().reshape(shape)


def _aligned(
    members: Sequence[Member], tensor: np.ndarray, loss: str | Function, runtime: Runtime, rng: np.random.Generator
) -> Plans:
    """Each member's plans to a given barycenter, from the full solver."""
    plans: Plans = []
    for member in members:
        data, polytopes = member.held.tensor, member.polytopes
        ids = [data.ids(axis) if name == FEATURES else None for axis, name in enumerate(member.axes)]
        found = align(
            DenseTensor(tensor, ids),
            data,
            member.axes,
            loss=loss,
            weights={name: (own.target.weights, own.source.weights) for name, own in polytopes.items()},
            unbalanced={name: own.stiffness and own.stiffness[::-1] for name, own in polytopes.items()},
            seed=int(rng.integers(2**31)),
            memory=runtime.resources.budget // 2,
            client=None if data.in_memory else runtime.client,
            progress=False,
        ).plans
        matrices = {name: (found[name].to_sparse().T * own.mass).tocsr() for name, own in polytopes.items()}
        plans.append({name: SparsePlan(m, polytopes[name].source, Items(m.sum(0))) for name, m in matrices.items()})
    return plans


def _published(plan: Plan, seed: int) -> Plan:
    return SparsePlan(plan.to_sparse(), plan.source, plan.target, seed=seed).scaled(1 / len(plan.source))
