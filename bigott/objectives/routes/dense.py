"""The dense exact route: one matrix product for each axis or, for other losses, every pair of fibers in turn."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from bigott.objectives.fibers import along, dense_fibers, dense_paired_gain, other_axes, unfold
from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.routes.base import Route
from bigott.objectives.strategy import Form
from bigott.objectives.workload import NUMPY, Workload
from bigott.plans.base import Plan
from bigott.plans.ragged import row_numbers
from bigott.problem.posed import FEATURES


class DenseRoute(Route):
    name, title, exact = "dense", "dense exact", True

    def gain(self, operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
        term = operands.term
        gain = Gain(plans[name].shape)
        for axis, count in operands.distinct_axes(name).items():
            others = other_axes(len(term.axes), axis)
            for h1, h2 in term.loss.products or ():
                x, y = carry(operands.sides[0].mapped(h1), operands.sides[1].mapped(h2), term.axes, plans, others)
                left, right = unfold(x, axis), unfold(y, axis)
                gain += Gain(gain.shape, factors=((left if count == 1 else count * left, right),))
            if term.loss.products is None:
                supports = [plans[term.axes[other]].to_sparse() for other in others]
                for rows, columns, mass in support_tuples(supports, min(max(2**20 // max(gain.shape), 128), 4096)):
                    x, y = (
                        dense_fibers(operands.sides[0].array, axis, rows),
                        dense_fibers(operands.sides[1].array, axis, columns),
                    )
                    gain += dense_paired_gain(x, y, count * mass, term.loss, operands.strategy.gpu)
        return gain

    def time(self, load: Workload, size: int) -> float:
        return sum(_axis_time(load, axis, others) for axis, others in load.axes) if load.arrays_fit else math.inf

    def memory(self, load: Workload, size: int) -> int:
        return load.footprint.arrays() if load.form is Form.ENTRIES else 0


def _axis_time(load: Workload, axis: int, others: list[int]) -> float:
    cells = load.cells(axis)
    if not load.products:
        return math.prod(map(load.support, others)) * (cells * load.pair_of_cells + 2 * math.sqrt(cells) * NUMPY)
    depth = math.prod(min(side.shape[other] for side in load.term.sides) for other in others)
    return load.products * load.carrying(others) + cells * depth * load.pair_of_cells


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
