"""The inputs of a barycenter: checked, given their polytopes, and held within the memory budget."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.utils import format_bytes

from bigott.errors import BudgetError, DataError, ProblemError
from bigott.execution.passes import Passes
from bigott.gradients.choice import Resources
from bigott.gradients.conditioning import tamed_alike
from bigott.gradients.footprint import FILLED, chunk_bytes
from bigott.gradients.held import Held
from bigott.kernels.lanes import padded
from bigott.losses import Function, Loss
from bigott.plans.given import make_polytope
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.problem.axes import items_of
from bigott.problem.posed import FEATURES
from bigott.solvers.barycenter_fits import Member
from bigott.solvers.barycenter_starts import rank_for
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor

FREE = "free"

_ARRAY_BYTES = 24
"""For each cell of a dense input: the array, its mapped copies and a working copy."""
_PLAN_BYTES = 100
"""For each cell of a plan: its logits, its gain, the best plan so far, a trial, and their copies."""
_CELL_BYTES = 500
"""For each cell of the barycenter: the values being tried, and their losses."""


def polytope_to(
    tensor: Tensor, axes: str, name: str, size: int, proportions: Any = None, weights: Any = None, seed: int = 0
) -> Polytope:
    """The plans from a tensor's items to `size` others, which have these proportions, equal ones, or `FREE` ones."""
    free = isinstance(proportions, str)
    if free and proportions != FREE:
        raise ProblemError(f"The proportions of plan {name!r} must be numbers or {FREE!r}, not {proportions!r}.")
    items = items_of(tensor, "input", axes, name)
    try:
        posed = make_polytope(name, items, Items(np.ones(size)), weights=(weights, None if free else proportions))
    except ProblemError as error:
        raise ProblemError(str(error).replace("target weights", "proportions").replace("source w", "w")) from None
    source, target = (side.scaled(len(items) / posed.mass) for side in posed.sides)
    return replace(posed, source=source, target=target, seed=seed, stiffness=(math.inf, 0.0) if free else None)


def make_members(
    tensors: Sequence[Tensor],
    axes: str,
    polytopes: Sequence[Mapping[str, Polytope]],
    shares: Sequence[float],
    resources: Resources,
    passes: Passes,
) -> list[Member]:
    """Inputs that are arrays, or mostly filled, are held as arrays if those fit. The others are read in chunks."""
    if empty := [tensor.shape for tensor in tensors if not tensor.nnz]:
        raise DataError(f"An input is empty: it has shape {empty[0]} and no entry other than 0.")
    spare, members = check_room(tensors, axes, polytopes, resources) // len(tensors), []
    for tensor, own, share in zip(tensors, polytopes, shares, strict=True):
        passes.allow(tensor, spare * 3 // 4)
        fits = _array_bytes(tensor, resources) <= _streamed_bytes(tensor, axes, own, resources.workers) + spare
        members.append(Member(Held(tensor, "dense" if fits else "streamed", passes), axes, dict(own), share))
    return members


def tamed_members(members: list[Member], loss: Loss) -> list[Member]:
    """The members on values that float32 can work with: the same list, unless some are wild."""
    tensors = tamed_alike([member.held for member in members], members[0].axes, loss)
    if tensors == [member.held.given for member in members]:
        return members
    for member, tensor in zip(members, tensors, strict=True):
        member.held.passes.hand_over(member.held.given, tensor)
    return [replace(m, held=Held(own, m.held.form, m.held.passes)) for m, own in zip(members, tensors, strict=True)]


def shared_loss(loss: str | Function, tensors: Sequence[Tensor]) -> Loss:
    """The loss between any two of the tensors' values."""
    values = np.unique(np.concatenate([tensor.possible_values() for tensor in tensors]))
    if isinstance(loss, str) and loss.lower() == "kl" and values[0] <= 0:
        raise ProblemError(
            f"A KL barycenter is a geometric mean, which needs positive inputs, but they hold {values[0]:g}. Add a "
            "constant to them, or use loss='square'."
        )
    return Loss(loss, values, values, listed=False)


def check_plans(tensors: Sequence[Tensor], axes: str, sizes: Mapping[str, int], budget: int) -> None:
    """Refuse from the shapes alone, before any item is given a weight."""
    cells = sum(tensor.shape[axes.index(name)] * size for tensor in tensors for name, size in sizes.items())
    if _PLAN_BYTES * cells > budget:
        raise BudgetError(
            f"A barycenter of sizes {dict(sizes)} for an input of shape {tensors[0].shape} needs over "
            f"{format_bytes(_PLAN_BYTES * cells)}, and the memory budget is {format_bytes(budget)}. "
            "Raise `memory`, or ask for a smaller one."
        )


def check_room(
    tensors: Sequence[Tensor], axes: str, polytopes: Sequence[Mapping[str, Polytope]], resources: Resources
) -> int:
    """The bytes that are left when each input is held in its smaller form."""
    shape = barycenter_shape(tensors[0], axes, polytopes[0])
    needed = _CELL_BYTES * math.prod(shape)
    for tensor, own in zip(tensors, polytopes, strict=True):
        needed += _PLAN_BYTES * sum(math.prod(polytope.shape) for polytope in own.values())
        needed += int(min(_array_bytes(tensor, resources), _streamed_bytes(tensor, axes, own, resources.workers)))
    if needed > resources.budget:
        raise BudgetError(
            f"A barycenter of shape {shape} for an input of shape {tensors[0].shape} needs {format_bytes(needed)}, "
            f"and the memory budget is {format_bytes(resources.budget)}. Raise `memory`, or ask for a smaller one."
        )
    return resources.budget - needed


def _array_bytes(tensor: Tensor, resources: Resources) -> float:
    local = tensor.in_memory or not resources.remote
    suited = isinstance(tensor, DenseTensor) or (local and tensor.nnz >= FILLED * tensor.size)
    return _ARRAY_BYTES * tensor.size if suited else math.inf


def barycenter_shape(tensor: Tensor, axes: str, polytopes: Mapping[str, Polytope]) -> tuple[int, ...]:
    return tuple(tensor.shape[-1] if name == FEATURES else polytopes[name].shape[1] for name in axes)


def _streamed_bytes(tensor: Tensor, axes: str, polytopes: Mapping[str, Polytope], workers: int) -> int:
    """The chunks that workers have in hand, and the sums that each of them keeps."""
    widths = [max(size, rank_for(size, len(axes)) + 1) for size in barycenter_shape(tensor, axes, polytopes)]
    widths[-2:] = [padded(max(widths[-2:]))] * 2
    sums = sum(length * math.prod(widths) // own for length, own in zip(tensor.shape, widths, strict=True))
    tasks = min(workers, len(tensor.chunk_sizes))
    return 4 * sums * (tasks + 2) + 4 * tasks * chunk_bytes(tensor, max(tensor.chunk_sizes, default=0))
