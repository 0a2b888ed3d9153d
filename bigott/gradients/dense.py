"""The dense exact route: one matrix product for each axis or, for other losses, every pair of fibers in turn."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from bigott.gradients.fibers import dense_fibers, dense_paired_gain, other_axes
from bigott.gradients.gain import Gain
from bigott.gradients.operands import Operands
from bigott.plans.base import Plan
from bigott.plans.ragged import row_numbers
from bigott.problem import FEATURES


def dense_gain(operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
    problem = operands.problem
    gain = Gain(plans[name].shape)
    for axis, count in operands.distinct_axes(name).items():
        others = other_axes(len(problem.axes), axis)
        for h1, h2 in problem.loss.products or ():
            x, y = carry(operands.mapped(0, h1), operands.mapped(1, h2), problem.axes, plans, others)
            left, right = unfold(x, axis), unfold(y, axis)
            gain += Gain(gain.shape, factors=((left if count == 1 else count * left, right),))
        if problem.loss.products is None:
            supports = [plans[problem.axes[other]].to_sparse() for other in others]
            for rows, columns, mass in support_tuples(supports, min(max(2**20 // max(gain.shape), 128), 4096)):
                x, y = dense_fibers(operands.array(0), axis, rows), dense_fibers(operands.array(1), axis, columns)
                gain += dense_paired_gain(x, y, count * mass, problem.loss)
    return gain


def carry(
    x: np.ndarray, y: np.ndarray, names: str, plans: Mapping[str, Plan], axes: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Bring two arrays to the same items on the given axes, moving the side that has more of them through the plan."""
    for axis in axes:
        if names[axis] == FEATURES:
            continue
        if x.shape[axis] > y.shape[axis]:
            x = along(plans[names[axis]].push, x, axis)
        else:
            y = along(plans[names[axis]].pull, y, axis)
    return x, y


def along(function: Callable[[np.ndarray], np.ndarray], array: np.ndarray, axis: int) -> np.ndarray:
    """Apply a function of a matrix's rows to one axis of an array."""
    rows = function(unfold(array, axis))
    if array.ndim == 2:
        return rows.T if axis else rows
    return np.moveaxis(rows.reshape(len(rows), *array.shape[:axis], *array.shape[axis + 1 :]), 0, axis)


def unfold(array: np.ndarray, axis: int) -> np.ndarray:
    return array.transpose(axis, *other_axes(array.ndim, axis)).reshape(array.shape[axis], -1)


def support_tuples(plans: Sequence[csr_array], batch: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Every choice of one entry from each plan, in batches: the rows, the columns, and the product of the masses."""
    counts, rows = [plan.nnz for plan in plans], [row_numbers(plan) for plan in plans]
    for start in range(0, math.prod(counts), batch):
        choices = np.unravel_index(np.arange(start, min(start + batch, math.prod(counts))), counts)
        yield (
            np.stack([row[at] for row, at in zip(rows, choices, strict=True)]),
            np.stack([plan.indices[at] for plan, at in zip(plans, choices, strict=True)]),
            np.prod([plan.data[at] for plan, at in zip(plans, choices, strict=True)], axis=0),
        )
