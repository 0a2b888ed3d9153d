"""The sparse exact route: unfolding @ (the other plans, between non-empty fibers) @ unfolding.T."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.panels import unfolded_product
from bigott.kernels.placement import on_gpu
from bigott.kernels.selection import Ranking
from bigott.losses.fitted import Loss
from bigott.objectives.fibers import Fibers, other_axes, pair_fibers, paired_gain
from bigott.objectives.footprint import chunk_bytes, fiber_count
from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.routes.base import Route
from bigott.objectives.strategy import Form
from bigott.objectives.workload import LOOKUP, PANEL, Workload
from bigott.plans.base import Plan
from bigott.plans.ragged import from_padded, with_values
from bigott.plans.sparse import SparsePlan
from bigott.tensors.chunk import Chunk

_KEPT_COLUMNS = 32
"""How many columns a row keeps, beside the plan's own, when gains from blocks add up and no dense matrix fits."""


class SparseRoute(Route):
    name, title, exact = "sparse", "sparse exact", True

    def gain(self, operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
        term, counts = operands.term, operands.distinct_axes(name)
        by_axis = [plans[letter] for letter in term.axes]
        gain = Gain(plans[name].shape)
        if operands.strategy.form is Form.STREAMED:
            support = None if operands.strategy.dense_plans else plans[name].to_sparse()
            return sum(operands.over_blocks(_BlockGains(by_axis, counts, term.loss, support)), gain)
        for axis, count in counts.items():
            gain += _axis_gain(
                operands.sides[0].fibers(axis), operands.sides[1].fibers(axis), by_axis, axis, count, term.loss
            )
        return gain

    def time(self, load: Workload, size: int) -> float:
        if not load.entries_fit:
            return math.inf
        # The target is read and indexed once for each block of the source.
        meeting = load.blocks(load.term.source) * load.term.target.nnz * 2 * LOOKUP if load.streamed else 0
        return sum(_axis_time(load, axis, others) + meeting for axis, others in load.axes)

    def memory(self, load: Workload, size: int) -> int:
        """Each worker that makes blocks meet adds up their gains, and needs a few copies of the sum for that."""
        shapes = [load.term.polytopes[name].shape for name in load.term.free]
        sums = max([0, *(16 * n * m if load.dense_plans else 40 * n * _KEPT_COLUMNS for n, m in shapes)])
        return load.spare // 2 + load.footprint.workers * sums if load.streamed else 0

    def traffic(self, load: Workload, size: int) -> int:
        """The plans, and the workers' readings of the target."""
        term, workers = load.term, load.footprint.workers
        plans = sum(12 * load.entries.get(name, math.prod(own.shape) / 3) for name, own in term.polytopes.items())
        readings = max(workers, load.blocks(term.source))
        target = chunk_bytes(term.target, sum(term.target.chunk_sizes))
        return int(len(term.free) * (2 * workers * plans + readings * target))


def _axis_time(load: Workload, axis: int, others: list[int]) -> float:
    source, target = load.term.sides
    fibers = fiber_count(target, axis)
    if not load.products or all(map(load.sparse_on, others)):
        looking = fiber_count(source, axis) * LOOKUP * load.blocks(target)
        return load.ways(others) * (looking + source.nnz * target.nnz / fibers * load.pair_of_entries)
    if 12 * sum(load.cells(other) for other in others if load.sparse_on(other)) > load.spare:
        return math.inf  # Beside a dense plan, the sparse ones are made dense.
    return load.products * PANEL * (source.nnz * fibers * len(others) + target.nnz * source.shape[axis])


def _axis_gain(source: Fibers, target: Fibers, plans: Sequence[Plan], axis: int, count: int, loss: Loss) -> Gain:
    others = [plans[other] for other in other_axes(len(plans), axis)]
    if loss.products is None or all(isinstance(plan, SparsePlan) for plan in others):
        return paired_gain(
            source, target, count * pair_fibers(source, target, [plan.to_sparse() for plan in others]), loss
        )
    matrices = [plan.to_dense() if isinstance(plan, SparsePlan) else plan.matrix for plan in others]
    gain = Gain((source.length, target.length))
    # The target's fibers go in batches, so that no array is much larger than the gain.
    batch = max(target.length, 2**22 // source.length)
    items = np.arange(source.length, dtype=np.int32)[None]
    for h1, h2 in loss.products:
        x, y = source.mapped(h1, True) * np.float32(count), target.mapped(h2, True)
        for start in range(0, len(target.table), batch):
            some = slice(start, start + batch)
            moved = unfolded_product(x, source.table.tuples, matrices, target.table.tuples[:, some])
            part = y if len(moved) == y.shape[1] else y[:, some]
            gain += Gain(
                gain.shape, unfolded_product(part, np.arange(len(moved), dtype=np.int32)[None], [moved], items)
            )
    return gain


@dataclass
class _BlockGains:
    """The gain is bilinear in the two tensors, so it is the sum of the gains between their blocks."""

    plans: Sequence[Plan]
    counts: dict[int, int]
    loss: Loss
    support: csr_array | None

    def __call__(self, pairs: Iterator[tuple[Chunk, Chunk]]) -> Gain:
        shapes = list(zip(*(plan.shape for plan in self.plans), strict=True))
        total = Gain(self.plans[next(iter(self.counts))].shape)
        for _, own in itertools.groupby(pairs, key=lambda pair: id(pair[0])):
            # Kept apart until its block is done, because it has entries in few rows.
            gain, source = Gain(total.shape), {}
            for source_block, target_block in own:
                for axis, count in self.counts.items():
                    if axis not in source:
                        source[axis] = Fibers.of(source_block, shapes[0], axis)
                    target = Fibers.of(target_block, shapes[1], axis)
                    gain = self._reduced(gain + _axis_gain(source[axis], target, self.plans, axis, count, self.loss))
            total = self._reduced(total + gain)
        return total

    def _reduced(self, gain: Gain) -> Gain:
        if self.support is None:
            return Gain(gain.shape, gain.to_dense(any(on_gpu(plan.matrix) for plan in self.plans)))
        n, m = gain.shape
        best = gain.select(Ranking.plain(n, np.zeros(m)), min(_KEPT_COLUMNS, m), self.support * -np.inf)
        others = from_padded(best.columns, best.evidence, best.columns >= 0, m)
        return Gain.of_entries(others + with_values(self.support, best.listed))
