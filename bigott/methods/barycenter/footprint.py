"""How a barycenter's inputs are held within the budget, from shapes and counts alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from bigott.methods.barycenter.starts import rank_for
from bigott.objectives.footprint import chunk_bytes, contraction_bytes
from bigott.objectives.strategy import Form, Strategy
from bigott.objectives.workload import SCATTER
from bigott.planning.budget import Budget
from bigott.planning.resources import Resources
from bigott.problem.posed import FEATURES
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor

_ARRAY_BYTES = 24
"""For each cell of a dense input: the array, its mapped copies and a working copy."""
_KEPT_PLAN_BYTES, _WORKING_PLAN_BYTES = 20, 80
"""For each cell of a plan: itself and the best so far; its logits, its gain, a trial, and their copies."""
_CELL_BYTES = 500
"""For each cell of the barycenter: the values being tried, and their losses."""
_KEPT_SHARE = 0.75
"""Of what is spare, the share that inputs may stay in. The rest is for solves within this one."""


class Layout(NamedTuple):
    forms: list[Form]
    cache: int
    """How many bytes of each streamed input stay in memory."""
    resident: int | None
    """The same on a worker's GPU, or None if passes run on CPUs."""
    gpu: bool
    """Whether arrays are on the driver's GPU."""
    step_time: float
    between_steps: Resources
    """What another solve may use while this one takes no step."""
    alignments: Sequence[list[Strategy]] = ()
    """Where inputs are aligned to a barycenter, strategies for each that fit in that."""


def barycenter_shape(tensor: Tensor, axes: str, sizes: Mapping[str, int]) -> tuple[int, ...]:
    return tuple(tensor.shape[-1] if name == FEATURES else sizes[name] for name in axes)


def job_of(tensors: Sequence[Tensor], axes: str, sizes: Mapping[str, int]) -> str:
    """How a refusal names it."""
    return f"a barycenter of shape {barycenter_shape(tensors[0], axes, sizes)} and an input of shape {tensors[0].shape}"


def lay_out(
    tensors: Sequence[Tensor], axes: str, sizes: Mapping[str, int], resources: Resources, reserved: int = 0
) -> Layout:
    """Inputs that are arrays, or mostly filled, are held as arrays if those fit. The others are read in chunks."""
    host, gpu, workers_gpu = Budget.all_of(resources)
    shape = barycenter_shape(tensors[0], axes, sizes)
    cells = sum(tensor.shape[axes.index(name)] * size for tensor in tensors for name, size in sizes.items())
    host.take(_CELL_BYTES * math.prod(shape) + (_KEPT_PLAN_BYTES + _WORKING_PLAN_BYTES) * cells, "plans")
    host.take(reserved, "method's own arrays")
    options = [(_array_bytes(tensor, resources), _streamed_bytes(tensor, shape, resources)) for tensor in tensors]
    host.take(sum(map(min, options)), "inputs")
    cache = int(_KEPT_SHARE * host.left) // len(tensors)
    forms = [Form.ARRAYS if as_array <= streamed + cache else Form.STREAMED for as_array, streamed in options]
    arrays = sum(own for (own, _), form in zip(options, forms, strict=True) if form is Form.ARRAYS)
    chunks = sum(own for (_, own), form in zip(options, forms, strict=True) if form is Form.STREAMED)
    if resources.gpu:
        gpu.take(arrays, "inputs")
    if resources.workers_gpu:
        workers_gpu.take(chunks, "chunks in use")
    idle = int(_WORKING_PLAN_BYTES * cells + chunks + (1 - _KEPT_SHARE) * host.left)
    return Layout(
        forms=forms,
        cache=cache,
        resident=workers_gpu.left // (2 * len(tensors)) if resources.workers_gpu else None,
        gpu=resources.gpu > 0,
        step_time=sum(map(_pass_time, tensors, forms, strict=True)),
        between_steps=replace(resources, budget=idle, cards=(gpu.left // 2, workers_gpu.left // 2), given=False),
    )


def _pass_time(tensor: Tensor, form: Form) -> float:
    """A cell of an array goes through a matrix product, in about a quarter of the time of an entry."""
    return SCATTER * (tensor.size / 4 if form is Form.ARRAYS else tensor.nnz)


def _array_bytes(tensor: Tensor, resources: Resources) -> float:
    local = tensor.in_memory or not resources.remote
    suited = isinstance(tensor, DenseTensor) or tensor.order == 1 or (local and tensor.filled)
    return _ARRAY_BYTES * tensor.size if suited else math.inf


def _streamed_bytes(tensor: Tensor, shape: Sequence[int], resources: Resources) -> float:
    """The chunks that workers have in hand, and the sums that each of them keeps."""
    if tensor.order == 1:
        return math.inf
    ranks = [max(size, rank_for(size, len(shape)) + 1) for size in shape]
    tasks = min(resources.workers, len(tensor.chunk_sizes))
    chunks = 4 * tasks * chunk_bytes(tensor, max(tensor.chunk_sizes, default=0))
    return contraction_bytes(tensor, ranks) * (tasks + 2) + chunks
