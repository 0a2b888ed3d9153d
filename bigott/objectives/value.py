"""The objective (equation 4): exact where that is affordable, and else an estimate with its standard error."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bigott.kernels.placement import batch_cells, like, on_gpu
from bigott.kernels.threads import over_rows
from bigott.losses.fitted import Loss
from bigott.objectives.fibers import BATCH
from bigott.objectives.footprint import JOINED_BLOCKS
from bigott.objectives.gain import Gain
from bigott.objectives.join import StreamedJoin, joined_gain
from bigott.objectives.operands import Operands
from bigott.objectives.pairs import axis_costs, in_reach
from bigott.objectives.routes.dense import carry
from bigott.objectives.routes.lowrank import factored_gain
from bigott.objectives.routes.sampled import draw_cells, draw_entries, draw_images, gather
from bigott.objectives.routes.sparse import SparseRoute
from bigott.objectives.strategy import Form
from bigott.objectives.workload import LOOKUP, NUMPY, SCATTER, Workload
from bigott.plans.base import Plan
from bigott.plans.independent import IndependentPlan
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import row_numbers
from bigott.plans.sparse import SparsePlan
from bigott.tensors.chunk import Chunk

_DRAWS = 2**18
_HIGHEST_RANK = 256
_CANCELLED = 1e-5
"""A value below this share of the sums that it is the difference of is added up again, loss by loss."""


class Value(NamedTuple):
    value: float
    standard_error: float = 0.0


class TermValue:
    """One term, unweighted. It is what the marginals alone decide (`apart`), less what the plans gain."""

    def __init__(self, operands: Operands) -> None:
        self.operands, self.term, self.loss = operands, operands.term, operands.term.loss
        self._apart: dict[tuple[Items, ...], float] = {}

    def _marginals(self, plans: Mapping[str, Plan | Polytope], side: int) -> list[np.ndarray]:
        return [plans[name].sides[side].weights for name in self.term.axes]

    def at_origin(self, plans: Mapping[str, Plan | Polytope]) -> float:
        """The objective if every cell held its side's origin."""
        mass = math.prod(min(side.weights.sum() for side in plans[name].sides) for name in self.term.axes)
        return float(mass / self.term.mass * self.loss(*self.loss.origin).item())

    def apart(self, plans: Mapping[str, Plan | Polytope]) -> float:
        """The objective if nothing gained, which is the same for all plans with these marginals."""
        key = tuple(side for name in self.term.polytopes for side in plans[name].sides)
        if key not in self._apart:
            self._apart = {key: self._sum_apart(plans) / self.term.mass + self.at_origin(plans)}
        return self._apart[key]

    def _sum_apart(self, plans: Mapping[str, Plan | Polytope]) -> float:
        sides = [(side, operand, self._marginals(plans, side)) for side, operand in enumerate(self.operands.sides)]
        if self.operands.strategy.form is Form.ARRAYS:
            arrays = self.operands.arrays
            return sum(_weighted_sum(arrays[side], own, partial(self.loss.apart, side=side)) for side, _, own in sides)
        jobs = [
            (operand.tensor, partial(_sum_apart, self.loss, side, weights, operand.tensor.antisymmetric))
            for side, operand, weights in sides
        ]
        return sum(map(sum, self.operands.passes.run(jobs)))

    def margins(self, plans: Mapping[str, Plan], name: str) -> Gain:
        """The row and column terms that complete a gain, for a plan whose marginals can move."""
        counts, maps = self.operands.distinct_axes(name), [[function] for function in self.loss.apart_maps]
        factors = [[weights.astype(np.float32)[:, None] for weights in self._marginals(plans, side)] for side in (0, 1)]
        rows, columns = (
            -np.sum([count * sums[axis].ravel() for axis, count in counts.items()], axis=0)
            for (sums,) in self.operands.contract(maps, factors, list(counts))
        )
        return Gain.of_shifts(rows, columns)

    def chance(self) -> float:
        """The objective under plans that pair items at random; an estimate, if the loss is no sum of products."""
        term = self.term
        plans = {
            name: term.fixed.get(name) or IndependentPlan.on(polytope) for name, polytope in term.polytopes.items()
        }
        if self.loss.products is None:
            return self._estimate(plans, np.random.default_rng(0)).value
        name, rank = term.axes[0], max([1, *(min(plan.shape) for plan in term.fixed.values())])
        if rank > _HIGHEST_RANK:
            return self._estimate(plans, np.random.default_rng(0)).value
        gain = factored_gain(
            self.operands, {letter: plan.factor(rank, np.random.default_rng(0)) for letter, plan in plans.items()}, name
        )
        return self.apart(plans) - term.unit * gain.inner(plans[name]) / term.axes.count(name)

    def __call__(self, plans: Mapping[str, Plan], rng: np.random.Generator, seconds: float) -> Value:
        """An exact value may take so many nominal `seconds`."""
        times = _times(self.operands.workload(plans))
        method = min(times, key=times.__getitem__, default=None)
        if method is None or times[method] > seconds:
            value, error = self._estimate(plans, rng)
        else:
            methods = {
                "cells": self._by_cells,
                "products": self._by_products,
                "join": self._by_join,
                "gain": self._by_gain,
            }
            value, error = methods[method](plans), 0.0
            if method != "cells" and abs(value) < _CANCELLED * abs(self.apart(plans)) and self._listable(plans):
                value = self._by_pairs(plans)
        return Value(max(value, 0.0) if self.loss.built_in else value, error)

    def _listable(self, plans: Mapping[str, Plan]) -> bool:
        return in_reach(self.term, self.operands.strategy) and all(
            isinstance(plans[name], SparsePlan) for name in self.term.axes[1:]
        )

    def _by_pairs(self, plans: Mapping[str, Plan]) -> float:
        return axis_costs(self.operands, plans, 0, 1 / self.term.mass).inner(plans[self.term.axes[0]].matrix)

    def _less(self, plans: Mapping[str, Plan], gained: float) -> float:
        apart = self.apart(plans)
        value = apart - self.term.unit * gained
        return 0.0 if abs(value) <= 1e-13 * abs(apart) else value

    def _by_cells(self, plans: Mapping[str, Plan]) -> float:
        """The loss between every two cells that the plans join."""
        first, *others = (plans[name].to_sparse() for name in self.term.axes)
        x, y = self.operands.arrays
        height = max(1, batch_cells(on_gpu(x), BATCH) // math.prod(plan.nnz for plan in others))
        (rows, columns), *ends = ((like(row_numbers(plan), x), like(plan.indices, y)) for plan in (first, *others))

        def add_up(part: slice) -> float:
            total = 0.0
            for start in range(part.start, part.stop, height):
                some = slice(start, min(start + height, part.stop))
                source, target = x[rows[some]], y[columns[some]]
                for axis, (row, column) in enumerate(ends, 1):
                    source, target = source.take(row, axis), target.take(column, axis)
                total += _contracted(self.loss(source, target), [first.data[some], *(plan.data for plan in others)])
            return total

        work = 0 if on_gpu(x) else 4 * math.prod(plan.nnz for plan in (first, *others))
        return sum(over_rows(add_up, first.nnz, work)) / self.term.mass

    def _by_products(self, plans: Mapping[str, Plan]) -> float:
        x, y = (array.astype(np.float64, copy=False) for array in self.operands.arrays)
        pairs = (carry(h1(x), h2(y), self.term.axes, plans, range(x.ndim)) for h1, h2 in self.loss.products or ())
        return self._less(plans, sum(float((source * target).sum()) for source, target in pairs))

    def _by_join(self, plans: Mapping[str, Plan]) -> float:
        matrices, (source, target) = [plans[name].to_sparse() for name in self.term.axes], self.operands.sides
        if self.operands.strategy.form is not Form.STREAMED:
            return self._less(plans, joined_gain(matrices, self.loss, source.entries(), target.entries()))
        join = StreamedJoin(matrices, self.loss, source.tensor, target.tensor, self.operands.strategy.block)
        return self._less(plans, sum(self.operands.passes.run([(source.tensor, join)])[0]))

    def _by_gain(self, plans: Mapping[str, Plan]) -> float:
        name = self.term.axes[0]
        gain = SparseRoute().gain(self.operands, plans, name, np.random.default_rng(0))
        return self._less(plans, gain.inner(plans[name]) / self.term.axes.count(name))

    def _estimate(self, plans: Mapping[str, Plan], rng: np.random.Generator) -> Value:
        if self.term.blank:
            return Value(self.apart(plans))
        carriers = [plans[name] for name in self.term.axes]
        count = min(max(self.operands.strategy.spare // (100 * len(carriers) + 200), 2**12), _DRAWS)
        if self.operands.strategy.filled:
            rows, chance = draw_cells(carriers, count, rng)
            columns, mass = draw_images(carriers, rows, rng)
            draws = self.loss(self._values(0, rows), self._values(1, columns)) * mass / chance / self.term.mass
        else:
            entries = draw_entries(self.operands, count, rng)
            columns, mass = draw_images(carriers, entries.indices, rng)
            gains = self.loss.gain(entries.values, self._values(1, columns))
            draws = self.apart(plans) - self.term.unit * self.term.source.nnz * mass * gains
        # Draws that all agree do not make an estimate exact: allow for one that would not have.
        unseen = abs(self.apart(plans)) / count
        return Value(float(draws.mean()), max(float(draws.std(ddof=1)) / math.sqrt(count), unseen))

    def _values(self, side: int, cells: np.ndarray) -> np.ndarray:
        if self.operands.strategy.form is Form.ARRAYS:
            return self.operands.sides[side].array[tuple(cells)]
        table, numbers, entries = gather(self.operands, side, range(len(cells)), cells)
        return np.bincount(numbers, entries.values, len(table))[table.numbers]


def _times(load: Workload) -> dict[str, float]:
    """The time of each exact way to find the value."""
    (source, target), times = load.term.sides, {}
    axes = range(source.order)
    if load.arrays_fit:
        densifying = 0 if load.form is Form.ARRAYS else (source.size + target.size) * SCATTER
        times["cells"] = math.prod(map(load.support, axes)) * NUMPY + densifying
        if load.products:
            times["products"] = load.products * (2 * load.carrying(axes) + 2 * source.size * NUMPY) + densifying
    if load.form is not Form.ARRAYS:
        blocks = load.blocks(source) / JOINED_BLOCKS if load.streamed else 0
        meetings = max(1, blocks / source.shape[0], load.ways([0]) * load.streamed)
        times["join"] = source.nnz * load.ways(axes) * LOOKUP * meetings + 2 * blocks * load.reading
        if load.products and not load.sparse_on(0):
            # It works in float32, so it is used only where the others would be slow.
            times["gain"] = SparseRoute().time(load, 0) + 1.0
    return times


def _contracted(array: np.ndarray, vectors: Sequence[np.ndarray]) -> float:
    for vector in reversed(vectors):
        array = array @ like(vector, array)
    return float(array)


def _weighted_sum(array: np.ndarray, weights: Sequence[np.ndarray], function: partial[np.ndarray]) -> float:
    height = max(1, batch_cells(on_gpu(array), BATCH) // array[0].size)
    bands = (slice(start, start + height) for start in range(0, len(array), height))
    return sum(_contracted(function(array[band]), [weights[0][band], *weights[1:]]) for band in bands)


def _sum_apart(
    loss: Loss, side: int, weights: Sequence[np.ndarray], antisymmetric: bool, chunks: Iterable[Chunk]
) -> float:
    uneven = [axis for axis, vector in enumerate(weights) if np.ptp(vector)]
    common = math.prod(vector[0] for axis, vector in enumerate(weights) if axis not in uneven)
    doubled = antisymmetric and loss.built_in and np.array_equal(weights[-2], weights[-1]) and not any(loss.origin)
    total = 0.0
    for chunk in chunks:
        for entries in chunk.with_implied(antisymmetric and not doubled):
            for start in range(0, len(entries), BATCH):
                some = slice(start, start + BATCH)
                terms = loss.apart(entries.values[some], side)
                for axis in uneven:
                    terms *= weights[axis][entries.indices[axis, some]]
                total += terms.sum()
    return float(total * common * (2 if doubled else 1))
