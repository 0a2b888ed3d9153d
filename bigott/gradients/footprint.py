"""How many bytes plans, tensors and routes take, from shapes and counts alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from scipy.sparse import csr_array

from bigott.kernels.lanes import padded
from bigott.problem.posed import Comparison, PairCosts, Problem
from bigott.tensors.base import Tensor

FILLED = 0.25
"""A tensor with this share of its cells non-zero is treated as dense."""

DENSE_PLAN_BYTES = 20
"""For each cell of a dense plan: its logits, the plan, the best plan so far, the gain, and a partial gain."""
SPARSE_PLAN_BYTES = 750
"""For each item on either side of a plan: its candidates, their working copies, and its signature."""
SPARSE_COST_BYTES = 80
"""For each entry of a sparse matrix of costs: itself, its gain, and the arc that it becomes."""
KEPT_COLUMNS = 32
"""How many columns a row keeps, beside the plan's own, when gains from blocks add up and no dense matrix fits."""
JOINED_BLOCKS = 2
"""The objective's join needs no fibers, so this many of a route's blocks take the room of one."""


def plan_bytes(problem: Problem, dense: bool) -> int:
    shapes = [problem.polytopes[name].shape for name in problem.free]
    others = [term for term in problem.terms if not isinstance(term, Comparison)]
    matrices = DENSE_PLAN_BYTES * dense + 12 * (problem.dense_costs or (dense and bool(others)))
    listed = [term.matrix for term in others if isinstance(term, PairCosts) and isinstance(term.matrix, csr_array)]
    return SPARSE_COST_BYTES * sum(matrix.nnz for matrix in listed) + sum(
        matrices * n * m + SPARSE_PLAN_BYTES * (n + m) for n, m in shapes
    )


def fiber_count(tensor: Tensor, axis: int) -> float:
    """How many fibers along an axis would hold an entry, if entries fell at random."""
    lines = tensor.size / tensor.shape[axis]
    return max(1.0, -lines * math.expm1(-tensor.nnz / lines))


def chunk_bytes(tensor: Tensor, entries: int) -> int:
    return entries * (4 * tensor.order + (8 if tensor.summary.distinct is None else 4))


@dataclass(frozen=True)
class Footprint:
    term: Comparison
    workers: int
    threads: int | None = None
    """How many of the workers share one process, if not all."""

    @property
    def filled(self) -> bool:
        return any(tensor.nnz >= FILLED * tensor.size for tensor in self.term.sides)

    @property
    def _products(self) -> int:
        return len(self.term.loss.products or ())

    def arrays(self) -> int:
        """Both tensors as arrays, their mapped copies, and working copies."""
        return (self.term.source.size + self.term.target.size) * (24 + 4 * self._products)

    def _entry(self) -> int:
        """One entry in memory, with its fibers along every axis that has a plan to find, and working copies."""
        order, axes = len(self.term.axes), max(1, sum(map(self.term.axes.count, self.term.free)))
        return 8 * order + 48 + (40 + 8 * order + 12 * self._products) * axes

    def entries(self) -> int:
        return self._entry() * (self.term.source.nnz + self.term.target.nnz)

    def stored(self) -> int:
        """All chunks of the larger side, and room to spare for shares that are not quite equal."""
        workers = self.threads or self.workers
        return max(
            chunk_bytes(side, sum(side.chunk_sizes) + workers * max(side.chunk_sizes)) for side in self.term.sides
        )

    def chunks_in_use(self) -> int:
        """Each worker has a chunk in hand, one being read, and working copies."""
        return (
            4
            * (self.threads or self.workers)
            * max(chunk_bytes(side, max(side.chunk_sizes)) for side in self.term.sides)
        )

    def block(self, room: int) -> int:
        """How many entries of each side every worker can make meet."""
        return max(2**12, room // (2 * (self.threads or self.workers) * self._entry()))

    def partial_gains(self, dense: bool) -> int:
        """Each worker that makes blocks meet adds up their gains, and needs a few copies of the sum for that."""
        shapes = [self.term.polytopes[name].shape for name in self.term.free]
        return self.workers * max([0, *(16 * n * m if dense else 40 * n * KEPT_COLUMNS for n, m in shapes)])

    def rank(self, room: int) -> int:
        """The rank that gives each item about 256 features, or as many as fit."""
        rank = min(64, max(2, round(256 ** (1 / (len(self.term.axes) - 1)))))
        while rank > 2 and self.lowrank(rank) > room:
            rank //= 2
        return rank

    def _sums(self, rank: int) -> int:
        total = 0
        for side in self.term.sides:
            widths = [min(rank, length) for length in side.shape]
            widths[-2:] = [padded(max(widths[-2:]))] * 2
            total += sum(length * math.prod(widths) // own for length, own in zip(side.shape, widths, strict=True))
        return 4 * total * self._products

    def lowrank(self, rank: int) -> int:
        return self._sums(rank) * (self.workers + 2)

    def _fiber_lengths(self) -> list[float]:
        axes = [axis for axis, name in enumerate(self.term.axes) if name in self.term.free] or [0]
        if self.filled:
            return [max(side.shape[axis] for axis in axes) for side in self.term.sides]
        return [max(side.nnz / fiber_count(side, axis) for axis in axes) for side in self.term.sides]

    def sample(self) -> int:
        lengths = self._fiber_lengths()
        pairs = 0 if self.filled or self._products else 24 * math.prod(lengths)
        return int(300 + 80 * sum(lengths) + pairs)

    def samples(self, room: int) -> int:
        wanted = (
            64
            if self.filled
            else min(4 * self.term.source.nnz, 2**22, 2**27 / max(math.prod(self._fiber_lengths()), 1))
        )
        return max(1, int(min(max(wanted, 64), room // self.sample())))

    def traffic(self, route: str, rank: int, samples: int, block: int, entries: Mapping[str, float]) -> int:
        """Bytes to and from all workers in one step. For the sparse exact route, their readings of the target too."""
        term, order = self.term, len(self.term.axes)
        if route == "lowrank":
            factors = sum(4 * rank * sum(side.shape) for side in term.sides)
            return len(term.free) * self.workers * (factors + self._sums(rank))
        if route == "sampled":
            each = 2 * self.workers * (8 * order + 16) + (4 * order + 12) * sum(self._fiber_lengths())
            return int(sum(map(term.axes.count, term.free)) * samples * each)
        plans = sum(12 * entries.get(name, math.prod(own.shape) / 3) for name, own in term.polytopes.items())
        readings = max(self.workers, math.ceil(term.source.nnz / block))
        target = chunk_bytes(term.target, sum(term.target.chunk_sizes))
        return int(len(term.free) * (2 * self.workers * plans + readings * target))
