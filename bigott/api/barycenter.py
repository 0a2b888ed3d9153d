"""The barycenter of tensors (Definition 1 of the paper)."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from bigott.api.alignment import ByPlan
from bigott.engine.runtime import Runtime
from bigott.engine.state import inner_seed
from bigott.errors import ConvergenceWarning, ProblemError
from bigott.losses.fitted import Function
from bigott.methods.barycenter.aligning import plan_alignment
from bigott.methods.barycenter.footprint import Layout, barycenter_shape, job_of, lay_out
from bigott.methods.barycenter.members import Inputs, polytope_to, shared_loss
from bigott.methods.barycenter.method import BarycenterSearch, realigns
from bigott.planning.resources import Resources
from bigott.plans import base
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.problem.axes import checked_axes, lined_up, plan_names
from bigott.problem.checks import by_plan, checked_count
from bigott.problem.posed import FEATURES
from bigott.result import Plan, SparsePlan
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor
from bigott.tensors.dense import as_column


@dataclass(frozen=True, eq=False, repr=False)
class Barycenter:
    tensor: np.ndarray
    plans: list[dict[str, Plan]]
    """For each input, its plans by name, from its own items to the barycenter's."""
    value: float
    """The objective of `tensor` and `plans`, summed over the inputs with their shares."""
    status: str
    """Why the run ended: "converged", "max_iterations" or "interrupted"."""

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
    device: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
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
    memory, client, device, checkpoint, progress
        As in `align`.
    restarts, max_iterations
        Overrides of how many more starts are tried, and of how many steps each may take.
    """
    runtime = Runtime(
        [tensors, init], seed, memory=memory, client=client, device=device, checkpoint=checkpoint, progress=progress
    )
    restarts, rounds = checked_count(restarts, "restarts", 0), checked_count(max_iterations, "max_iterations", 1)
    given, axes = _inputs(tensors, axes, runtime.resources.budget)
    sizes, proportions = _sizes(sizes, axes), by_plan(proportions, "proportions", plan_names(axes))
    flat = len(axes) == 1

    @cache
    def posed() -> tuple[Sequence[Tensor], str, list[dict[str, Polytope]]]:
        tables, names = ([as_column(tensor) for tensor in given], axes + FEATURES) if flat else (given, axes)
        return tables, names, _polytopes(tables, names, sizes, weights, proportions, runtime.seed)

    def pose() -> BarycenterSearch:
        layout = _planned(runtime, given, axes, sizes, loss, proportions, init is not None or realigns(given))
        start = None if init is None else _checked_init(init, given[0], axes, sizes, runtime.resources.budget)
        counted = _shares(shares, len(given))
        inputs = Inputs.of(*posed(), layout, runtime.passes, seed=runtime.seed, shares=counted, loss=loss)
        return BarycenterSearch(inputs, start, restarts, rounds)

    centre = runtime.solve(pose)
    if centre.status == "max_iterations":
        message = "The barycenter was still improving. To go on, pass its tensor as `init`."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    plans = list(map(_published, centre.plans, posed()[2], strict=True))
    return Barycenter(centre.tensor[:, 0] if flat else centre.tensor, plans, centre.value, centre.status)


def _inputs(tensors: Any, axes: str | None, budget: int) -> tuple[list[Tensor], str]:
    if not isinstance(tensors, list | tuple) or not tensors:
        raise ProblemError("A barycenter needs a list of one or more tensors, as in barycenter([x], ...).")
    given = [tensor_of(data, f"input {number}", budget) for number, data in enumerate(tensors)]
    if len({tensor.order for tensor in given}) > 1:
        raise ProblemError(f"The inputs' orders differ: their shapes are {[tensor.shape for tensor in given]}.")
    axes = checked_axes(given[0], given[0], axes)
    given = [lined_up(given[0], tensor, axes)[1] for tensor in given]
    for tensor in given:
        checked_axes(given[0], tensor, axes)
    return given, axes


def _sizes(given: ByPlan, axes: str) -> dict[str, int]:
    sizes = by_plan(given, "sizes", plan_names(axes))
    for name in (name for name in plan_names(axes) if sizes.get(name) is None):
        raise ProblemError(f"Say how many items the barycenter has for plan {name!r}, as in sizes={{{name!r}: 5}}.")
    return {name: checked_count(sizes[name], f"sizes[{name!r}]", 1) for name in plan_names(axes)}


def _planned(
    runtime: Runtime,
    tensors: Sequence[Tensor],
    axes: str,
    sizes: Mapping[str, int],
    loss: str | Function,
    proportions: Mapping[str, Any],
    aligning: bool,
) -> Layout:
    shared_loss(loss, tensors)  # A loss that does not suit the inputs is named before any lack of memory.
    free = any(isinstance(own, str) for own in proportions.values())

    def fit(resources: Resources) -> Layout:
        layout = lay_out(tensors, axes, sizes, resources)
        alignments = (plan_alignment(tensor, axes, sizes, loss, free, layout.between_steps) for tensor in tensors)
        return layout._replace(alignments=list(alignments)) if aligning else layout

    return runtime.plan(fit, job_of(tensors, axes, sizes), lambda layout: layout.step_time)


def _polytopes(
    tensors: Sequence[Tensor],
    axes: str,
    sizes: Mapping[str, int],
    weights: ByPlan,
    proportions: Mapping[str, Any],
    seed: int,
) -> list[dict[str, Polytope]]:
    weights, polytopes = by_plan(weights, "weights", list(sizes)), [dict[str, Polytope]() for _ in tensors]
    for name, size in sizes.items():
        listed = weights.get(name, [None] * len(tensors))
        if not isinstance(listed, list | tuple) or len(listed) != len(tensors):
            raise ProblemError(f"The weights of plan {name!r} must be a list with an entry for each input.")
        # Each input breaks its ties in an order of its own, or those with one numbering would agree by that alone.
        for number, (own, tensor, given) in enumerate(zip(polytopes, tensors, listed, strict=True)):
            own[name] = polytope_to(tensor, axes, name, size, proportions.get(name), given, inner_seed(seed) + number)
    return polytopes


def _shares(shares: Any, count: int) -> list[float]:
    try:
        values = (
            np.ones(count) if shares is None else Items(np.ones(count)).arrange(shares, "shares", np.nan).astype(float)
        )
    except TypeError, ValueError:
        values = np.empty(0)
    if values.shape != (count,) or not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise ProblemError(f"shares={shares!r} must be {count} numbers, one an input: none negative, and not all 0.")
    return list(values / values.sum())


def _checked_init(init: Any, first: Tensor, axes: str, sizes: Mapping[str, int], budget: int) -> np.ndarray:
    tensor, shape = lined_up(first, tensor_of(init, "`init`", budget), axes)[1], barycenter_shape(first, axes, sizes)
    if tensor.shape != shape:
        raise ProblemError(f"`init` has shape {tensor.shape}, but the barycenter has shape {shape}.")
    checked_axes(first, tensor, axes)
    if not tensor.nnz:
        raise ProblemError("`init` is all 0, which every plan fits equally well. Leave it out.")
    return (as_column(tensor) if tensor.order == 1 else tensor).to_dense()


def _published(plans: Mapping[str, base.Plan], polytopes: Mapping[str, Polytope]) -> dict[str, Plan]:
    return {
        name: SparsePlan(plan.to_sparse(), plan.source, plan.target, seed=polytopes[name].seed).scaled(
            1 / len(plan.source)
        )
        for name, plan in plans.items()
    }
