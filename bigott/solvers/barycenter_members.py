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
from bigott.gradients.footprint import FILLED, chunk_bytes
from bigott.gradients.held import Held
from bigott.kernels.lanes import padded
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
    tensor: Tensor, axes: str, name: str, size: int, proportions: Any = None, weights: Any = None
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
    return replace(posed, source=source, target=target, stiffness=(math.inf, 0.0) if free else None)


def make_members(
    tensors: Sequence[Tensor],
    axes: str,
    polytopes: Sequence[Mapping[str, Polytope]],
    shares: Sequence[float],
    resources: Resources,
    passes: Passes,
) -> list[Member]:
    """Inputs that are arrays, or mostly filled, are held as arrays if those fit. The others are read in chunks."""
    if not any(tensor.nnz for tensor in tensors):
        raise DataError(f"The input is empty: it has shape {tensors[0].shape} and no entry other than 0.")
    pairs = list(zip(tensors, polytopes, strict=True))
    chunks = [_streamed_bytes(tensor, axes, own, resources.workers) for tensor, own in pairs]
    arrays = [_ARRAY_BYTES * tensor.size if _suits_array(tensor, resources) else math.inf for tensor in tensors]
    plans = _PLAN_BYTES * sum(math.prod(polytope.shape) for own in polytopes for polytope in own.values())
    needed = plans + _CELL_BYTES * math.prod(_shape(tensors[0], axes, polytopes[0])) + sum(map(min, chunks, arrays))
    if needed > resources.budget:
        raise BudgetError(
            f"A barycenter of shape {_shape(tensors[0], axes, polytopes[0])} for an input of shape {tensors[0].shape} "
            f"needs {format_bytes(int(needed))}, and the memory budget is {format_bytes(resources.budget)}. Raise "
            "`memory`, or ask for a smaller one."
        )
    spare, members = int(resources.budget - needed) // len(tensors), []
    for (tensor, own), share, streamed, dense in zip(pairs, shares, chunks, arrays, strict=True):
        passes.allow(tensor, spare * 3 // 4)
        form = "dense" if dense <= streamed + spare else "streamed"
        members.append(Member(Held(tensor, form, passes), axes, dict(own), share))
    return members


def _suits_array(tensor: Tensor, resources: Resources) -> bool:
    local = tensor.in_memory or not resources.remote
    return isinstance(tensor, DenseTensor) or (local and tensor.nnz >= FILLED * tensor.size)


def _shape(tensor: Tensor, axes: str, polytopes: Mapping[str, Polytope]) -> tuple[int, ...]:
    return tuple(tensor.shape[-1] if name == FEATURES else polytopes[name].shape[1] for name in axes)


def _streamed_bytes(tensor: Tensor, axes: str, polytopes: Mapping[str, Polytope], workers: int) -> int:
    """The chunks that workers have in hand, and the sums that each of them keeps."""
    widths = [max(size, rank_for(size, len(axes)) + 1) for size in _shape(tensor, axes, polytopes)]
    widths[-2:] = [padded(max(widths[-2:]))] * 2
    sums = sum(length * math.prod(widths) // own for length, own in zip(tensor.shape, widths, strict=True))
    tasks = min(workers, len(tensor.chunk_sizes))
    return 4 * sums * (tasks + 2) + 4 * tasks * chunk_bytes(tensor, max(tensor.chunk_sizes, default=0))
