"""What each route would cost, from shapes and counts alone.

Times are nominal seconds on one core. They only rank the routes and size the search; no clock is ever read, so the same
problem always gets the same choices.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from bigott.gradients.footprint import JOINED_BLOCKS, Footprint, fiber_count
from bigott.problem.posed import FEATURES, Comparison
from bigott.tensors.base import Tensor

# Seconds for one: multiply-add in a matrix product, multiply-add in a sparse product, look-up of a tuple,
# scattered addition, absolute difference, loss evaluated by NumPy, and entry read from a store.
_MATMUL, _PANEL, _LOOKUP, _SCATTER, _ABSOLUTE, _NUMPY, _READ = 3e-11, 1.5e-10, 5e-8, 5e-9, 6e-11, 1e-8, 5e-9

Entries = Mapping[str, float]
"""The number of entries of each sparse plan. A plan that is left out is dense."""


@dataclass(frozen=True)
class Costs:
    """The time of one step, which takes the gain of every free plan. It is infinite if a route cannot be used."""

    term: Comparison
    form: str
    block: int
    spare: int
    """Bytes that a route may use for dense copies."""

    @property
    def _axes(self) -> list[tuple[int, list[int]]]:
        """Each axis of a free plan, with the other axes."""
        names = self.term.axes
        return [(d, [e for e in range(len(names)) if e != d]) for d in range(len(names)) if names[d] in self.term.free]

    @property
    def _products(self) -> int:
        return len(self.term.loss.products or ())

    @property
    def _arrays_fit(self) -> bool:
        return self.form == "dense" or (self.form == "sparse" and Footprint(self.term, 1).arrays() <= self.spare)

    @property
    def _entries_fit(self) -> bool:
        return self.form != "dense" or Footprint(self.term, 1).entries() <= self.spare

    def _cells(self, axis: int) -> float:
        return float(self.term.source.shape[axis] * self.term.target.shape[axis])

    def _support(self, entries: Entries, axis: int) -> float:
        return entries.get(self.term.axes[axis], self._cells(axis))

    def _ways(self, entries: Entries, axes: list[int]) -> float:
        """How many target tuples one source tuple is carried to."""
        return math.prod(self._support(entries, axis) / self.term.source.shape[axis] for axis in axes)

    def _blocks(self, tensor: Tensor) -> int:
        return math.ceil(tensor.nnz / self.block) if self.form == "streamed" else 1

    def _meeting(self) -> float:
        """Reading and indexing the target once for each block of the source."""
        return self._blocks(self.term.source) * self.term.target.nnz * 2 * _LOOKUP if self.form == "streamed" else 0

    def _carrying(self, entries: Entries, axes: list[int]) -> float:
        size = max(self.term.source.size, self.term.target.size)
        lengths = [max(side.shape[axis] for side in self.term.sides) for axis in range(len(self.term.axes))]
        return sum(
            size / lengths[e] * self._support(entries, e) * (8 * _PANEL if self.term.axes[e] in entries else _MATMUL)
            for e in axes
            if self.term.axes[e] != FEATURES
        )

    def _pair_cost(self) -> float:
        """One pair of values within two dense fibers."""
        return self._products * _MATMUL or (_ABSOLUTE if self.term.loss.name == "absolute" else _NUMPY)

    def dense(self, entries: Entries) -> float:
        if not self._arrays_fit:
            return math.inf
        time = 0.0
        for axis, others in self._axes:
            if self._products:
                depth = math.prod(min(side.shape[other] for side in self.term.sides) for other in others)
                time += self._products * self._carrying(entries, others) + self._cells(axis) * depth * self._pair_cost()
            else:
                each = self._cells(axis) * self._pair_cost() + 2 * math.sqrt(self._cells(axis)) * _NUMPY
                time += math.prod(self._support(entries, other) for other in others) * each
        return time

    def sparse(self, entries: Entries) -> float:
        if not self._entries_fit:
            return math.inf
        (source, target), time = self.term.sides, 0.0
        for axis, others in self._axes:
            fibers = fiber_count(target, axis)
            if self._products and any(self.term.axes[other] not in entries for other in others):
                if 12 * sum(self._cells(other) for other in others if self.term.axes[other] in entries) > self.spare:
                    return math.inf
                time += self._products * _PANEL * (source.nnz * fibers * len(others) + target.nnz * source.shape[axis])
            else:
                ways, each = self._ways(entries, others), self._products * _SCATTER or 10 * _NUMPY
                time += ways * (
                    fiber_count(source, axis) * _LOOKUP * self._blocks(target) + source.nnz * target.nnz / fibers * each
                )
            time += self._meeting()
        return time

    def lowrank(self, rank: int) -> float:
        if not self._products:
            return math.inf
        time = 4 * rank * _MATMUL * sum(self._cells(axis) for axis, _ in self._axes)
        for axis, others in self._axes:
            width = math.prod(min(rank, *(side.shape[other] for side in self.term.sides)) for other in others)
            time += self._products * self._cells(axis) * width * _MATMUL
            for side in self.term.sides:
                work = (
                    side.size * rank * _MATMUL
                    if self.form == "dense"
                    else (side.nnz * rank + fiber_count(side, others[-1]) * width) * _PANEL
                )
                time += self._products * work
        return time + len(self.term.free) * self._pass()

    def sampled(self, samples: int, filled: bool) -> float:
        time = 0.0
        for axis, _ in self._axes:
            lengths = math.prod(side.nnz / fiber_count(side, axis) for side in self.term.sides)
            each = (
                self._cells(axis) * self._pair_cost()
                if filled
                else 8 * _LOOKUP + lengths * (self._products * _SCATTER or 10 * _NUMPY)
            )
            time += samples * each + 2 * self._pass() + (self.form != "dense") * _SCATTER * 2 * self.term.source.nnz
        return time

    def _pass(self) -> float:
        return _READ * sum(sum(side.chunk_sizes) for side in self.term.sides) if self.form == "streamed" else 0.0

    def objective(self, entries: Entries) -> dict[str, float]:
        """The time of each exact way to find the objective."""
        axes, source, times = list(range(len(self.term.axes))), self.term.source, {}
        if self._arrays_fit:
            densifying = 0 if self.form == "dense" else (source.size + self.term.target.size) * _SCATTER
            times["cells"] = math.prod(self._support(entries, axis) for axis in axes) * _NUMPY + densifying
            if self._products:
                times["products"] = (
                    self._products * (2 * self._carrying(entries, axes) + 2 * source.size * _NUMPY) + densifying
                )
        if self.form != "dense":
            blocks = self._blocks(source) / JOINED_BLOCKS if self.form == "streamed" else 0
            meetings = max(1, blocks / source.shape[0], self._ways(entries, [0]) * (blocks > 0))
            times["join"] = source.nnz * self._ways(entries, axes) * _LOOKUP * meetings + 2 * blocks * self._pass()
            if self._products and self.term.axes[0] not in entries:
                # It works in float32, so it is used only where the others would be slow.
                times["gain"] = self.sparse(entries) + 1.0
        return times
