"""The objective (equation 4): exact where that is affordable, and else an estimate with its standard error."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.execution.threads import over_rows
from bigott.gradients.costs import Costs
from bigott.gradients.dense import carry
from bigott.gradients.fibers import BATCH, carried
from bigott.gradients.operands import Operands
from bigott.gradients.sampled import draw_cells, draw_entries, draw_images, gather
from bigott.gradients.sparse import sparse_gain
from bigott.kernels.tuples import TupleTable
from bigott.losses import Loss
from bigott.plans.base import Plan
from bigott.plans.ragged import row_numbers
from bigott.plans.sparse import SparsePlan
from bigott.problem import FEATURES
from bigott.tensors.chunk import Chunk

DRAWS = 2**18


class Value(NamedTuple):
    value: float
    standard_error: float = 0.0


class Objective:
    def __init__(self, operands: Operands) -> None:
        self.operands, self.problem, self.loss = operands, operands.problem, operands.problem.loss

    @cached_property
    def constant(self) -> float:
        """The objective if nothing gained; the same for all plans on the marginals."""
        problem = self.problem
        if self.operands.strategy.form == "dense":
            apart = sum(_weighted_sum(self.operands.array(side), problem.weights(side), partial(self.loss.apart, side=side)) for side in (0, 1))
        else:
            jobs = [
                (tensor, partial(_sum_apart, self.loss, side, problem.weights(side), tensor.antisymmetric))
                for side, tensor in enumerate(self.operands.sides)
            ]
            apart = sum(map(sum, self.operands.passes.run(jobs)))
        features = problem.source.shape[-1] if FEATURES in problem.axes else 1
        return apart / problem.mass + features * self.loss(*self.loss.origin).item()

    def of_gain(self, gained: float, name: str) -> float:
        """The objective, given the inner product of a plan with its own gain."""
        return self.constant - self.problem.unit * gained / self.problem.axes.count(name)

    def __call__(self, plans: Mapping[str, Plan], rng: np.random.Generator, patience: float) -> Value:
        """`patience` is how many nominal seconds an exact value may take."""
        entries = {name: plan.matrix.nnz for name, plan in plans.items() if isinstance(plan, SparsePlan)}
        strategy = self.operands.strategy
        costs = Costs(self.problem, strategy.form, strategy.block, strategy.spare).objective(entries)
        method = min(costs, key=costs.__getitem__, default=None)
        if method is None or costs[method] > patience:
            value, error = self._estimate(plans, rng)
        else:
            methods = {"cells": self._by_cells, "products": self._by_products, "join": self._by_join, "gain": self._by_gain}
            value, error = methods[method](plans), 0.0
        return Value(max(value, 0.0) if self.loss.built_in else value, error)

    def _less(self, gained: float) -> float:
        value = self.constant - self.problem.unit * gained
        return 0.0 if abs(value) <= 1e-13 * abs(self.constant) else value

    def _by_cells(self, plans: Mapping[str, Plan]) -> float:
        """The loss between every two cells that the plans join."""
        first, *others = (plans[name].to_sparse() for name in self.problem.axes)
        x, y, rows = self.operands.array(0), self.operands.array(1), row_numbers(first)
        height = max(1, BATCH // 4 // math.prod(plan.nnz for plan in others))
        other_rows = [row_numbers(plan) for plan in others]

        def add_up(part: slice) -> float:
            total = 0.0
            for start in range(part.start, part.stop, height):
                some = slice(start, min(start + height, part.stop))
                source, target = x[rows[some]], y[first.indices[some]]
                for axis, (plan, row) in enumerate(zip(others, other_rows, strict=True), 1):
                    source, target = source.take(row, axis), target.take(plan.indices, axis)
                total += _contracted(self.loss(source, target), [first.data[some], *(plan.data for plan in others)])
            return total

        return sum(over_rows(add_up, first.nnz, 4 * math.prod(plan.nnz for plan in (first, *others)))) / self.problem.mass

    def _by_products(self, plans: Mapping[str, Plan]) -> float:
        x, y = (self.operands.array(side).astype(np.float64, copy=False) for side in (0, 1))
        pairs = (carry(h1(x), h2(y), self.problem.axes, plans, range(x.ndim)) for h1, h2 in self.loss.products or ())
        return self._less(sum(float((source * target).sum()) for source, target in pairs))

    def _by_join(self, plans: Mapping[str, Plan]) -> float:
        join = partial(_join, [plans[name].to_sparse() for name in self.problem.axes], self.loss)
        if self.operands.strategy.form == "streamed":
            return self._less(sum(self.operands.over_blocks(join)))
        return self._less(join(iter([(self.operands.entries(0), self.operands.entries(1))])))

    def _by_gain(self, plans: Mapping[str, Plan]) -> float:
        name = self.problem.axes[0]
        gain = sparse_gain(self.operands, plans, name, np.random.default_rng(0))
        return self.of_gain(float((plans[name].matrix * gain.to_dense()).sum(dtype=float)), name)

    def _estimate(self, plans: Mapping[str, Plan], rng: np.random.Generator) -> Value:
        carriers = [plans[name] for name in self.problem.axes]
        if self.operands.strategy.filled:
            rows, chance = draw_cells(carriers, DRAWS, rng)
            columns, mass = draw_images(carriers, rows, rng)
            draws = self.loss(self._values(0, rows), self._values(1, columns)) * mass / chance / self.problem.mass
        else:
            entries = draw_entries(self.operands, DRAWS, rng)
            columns, mass = draw_images(carriers, entries.indices, rng)
            gains = self.loss.gain(entries.values, self._values(1, columns))
            draws = self.constant - self.problem.unit * self.problem.source.nnz * mass * gains
        # Draws that all agree do not make an estimate exact: allow for one that would not have.
        unseen = abs(self.constant) / DRAWS
        return Value(float(draws.mean()), max(float(draws.std(ddof=1)) / math.sqrt(DRAWS), unseen))

    def _values(self, side: int, cells: np.ndarray) -> np.ndarray:
        if self.operands.strategy.form == "dense":
            return self.operands.array(side)[tuple(cells)]
        table, numbers, entries = gather(self.operands, side, range(len(cells)), cells)
        return np.bincount(numbers, entries.values, len(table))[table.numbers]


def _contracted(array: np.ndarray, vectors: Sequence[np.ndarray]) -> float:
    for vector in reversed(vectors):
        array = array @ vector
    return float(array)


def _weighted_sum(array: np.ndarray, weights: Sequence[np.ndarray], function: partial[np.ndarray]) -> float:
    height = max(1, BATCH // 4 // array[0].size)
    bands = (slice(start, start + height) for start in range(0, len(array), height))
    return sum(_contracted(function(array[band]), [weights[0][band], *weights[1:]]) for band in bands)


def _sum_apart(loss: Loss, side: int, weights: Sequence[np.ndarray], antisymmetric: bool, chunks: Iterable[Chunk]) -> float:
    uneven = [axis for axis, vector in enumerate(weights) if np.ptp(vector)]
    common = math.prod(vector[0] for axis, vector in enumerate(weights) if axis not in uneven)
    doubled = antisymmetric and loss.built_in and np.array_equal(*weights[-2:]) and not any(loss.origin)
    total = 0.0
    for chunk in chunks:
        for entries in (chunk, chunk.mirrored()) if antisymmetric and not doubled else (chunk,):
            for start in range(0, len(entries), BATCH // 4):
                some = slice(start, start + BATCH // 4)
                terms = loss.apart(entries.values[some], side)
                for axis in uneven:
                    terms *= weights[axis][entries.indices[axis, some]]
                total += terms.sum()
    return float(total * common * (2 if doubled else 1))


def _join(plans: Sequence[csr_array], loss: Loss, pairs: Iterator[tuple[Chunk, Chunk]]) -> float:
    return sum(_join_blocks(plans, loss, source, target) for source, target in pairs)


def _join_blocks(plans: Sequence[csr_array], loss: Loss, source: Chunk, target: Chunk) -> float:
    """The gain between every two entries that the plans join."""
    axes = range(len(plans))
    table = TupleTable(target.indices, axes, [plan.shape[1] for plan in plans])

    def add_up(part: slice) -> float:
        total = 0.0
        for owners, images, mass in carried(source.indices, plans, part):
            numbers = table.find(images, axes)  # Entries are unique, so their numbers are their positions.
            hits = np.flatnonzero(numbers >= 0)
            total += mass[hits] @ loss.gain(source.values[owners[hits]], target.values[numbers[hits]])
        return float(total)

    return sum(over_rows(add_up, len(source), 20 * source.indices.size))
