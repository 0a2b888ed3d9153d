"""The sparse exact route: unfolding @ (the other plans, between non-empty fibers) @ unfolding.T."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bigott.gradients.fibers import Fibers, other_axes, pair_fibers, paired_gain
from bigott.gradients.footprint import KEPT_COLUMNS
from bigott.gradients.gain import Gain
from bigott.gradients.operands import Operands
from bigott.kernels.panels import unfolded_product
from bigott.kernels.placement import on_gpu
from bigott.kernels.selection import Ranking
from bigott.losses import Loss
from bigott.plans.base import Plan
from bigott.plans.ragged import from_padded, with_values
from bigott.plans.sparse import SparsePlan
from bigott.tensors.chunk import Chunk


def sparse_gain(operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
    term, counts = operands.term, operands.distinct_axes(name)
    by_axis = [plans[letter] for letter in term.axes]
    gain = Gain(plans[name].shape)
    if operands.strategy.form == "streamed":
        support = None if operands.strategy.dense_plans else plans[name].to_sparse()
        return sum(operands.over_blocks(_BlockGains(by_axis, counts, term.loss, support)), gain)
    for axis, count in counts.items():
        gain += _axis_gain(
            operands.sides[0].fibers(axis), operands.sides[1].fibers(axis), by_axis, axis, count, term.loss
        )
    return gain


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
        best = gain.select(Ranking.plain(n, np.zeros(m)), min(KEPT_COLUMNS, m), self.support * -np.inf)
        others = from_padded(best.columns, best.evidence, best.columns >= 0, m)
        return Gain.of_entries(others + with_values(self.support, best.listed))
