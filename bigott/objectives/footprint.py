"""How many bytes plans and tensors take, from shapes and counts alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.sparse import csr_array

from bigott.kernels.lanes import padded
from bigott.losses.expansion import MOST_PRODUCTS
from bigott.problem.posed import Comparison, PairCosts, Problem
from bigott.tensors.base import Tensor

DENSE_PLAN_BYTES = 20
"""For each cell of a dense plan: its logits, the plan, the best plan so far, the gain, and a partial gain."""
SPARSE_PLAN_BYTES = 750
"""For each item on either side of a plan: its candidates, their working copies, and its signature."""
SPARSE_COST_BYTES = 80
"""For each entry of a sparse matrix of costs: itself, its gain, and the arc that it becomes."""
JOINED_BLOCKS = 2
"""The objective's join needs no fibers, so this many of a route's blocks take the room of one."""
EXPANDED_BLOCKS = 2
"""An expansion's products about double the room of an entry, so a block is split into this many."""
_GRID_BYTES = 56 * 2**20
"""The distances that the value of points is estimated on, and their losses."""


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


def contraction_bytes(tensor: Tensor, ranks: Sequence[int]) -> int:
    """One worker's sums, where a tensor's entries are contracted with factors of these ranks."""
    widths = [*ranks[:-2], *[padded(max(ranks[-2:]))] * 2]
    return 4 * sum(length * math.prod(widths) // own for length, own in zip(tensor.shape, widths, strict=True))


@dataclass(frozen=True)
class Footprint:
    term: Comparison
    workers: int
    threads: int | None = None
    """How many of the workers share one process, if not all."""
    expanded: bool = False
    """Whether an expansion stands in for the loss."""

    @property
    def filled(self) -> bool:
        return any(tensor.filled for tensor in self.term.sides)

    @property
    def products(self) -> int:
        return MOST_PRODUCTS if self.expanded else len(self.term.loss.products or ())

    def arrays(self) -> int:
        """Both tensors as arrays, their mapped copies, and working copies."""
        return (self.term.source.size + self.term.target.size) * (24 + 4 * self.products)

    def points(self) -> int:
        """Each worker's block of rows with its copies, a grid of distances, and what each side's metric keeps."""
        measures = [side.measure for side in self.term.points]
        blocks = 32 * (self.threads or self.workers) * max(max(own.rows.chunk_sizes) for own in measures)
        return blocks + _GRID_BYTES + sum(own.memory for own in measures)

    @property
    def _free_axes(self) -> int:
        return max(1, sum(map(self.term.axes.count, self.term.free)))

    def expanded_arrays(self) -> int:
        """What an expansion's mapped copies add to the arrays."""
        return 4 * MOST_PRODUCTS * (self.term.source.size + self.term.target.size)

    def expanded_entries(self) -> int:
        return 12 * MOST_PRODUCTS * self._free_axes * (self.term.source.nnz + self.term.target.nnz)

    def _entry(self) -> int:
        """One entry in memory, with its fibers along every axis that has a plan to find, and working copies."""
        order = len(self.term.axes)
        return 8 * order + 48 + (40 + 8 * order + 12 * self.products) * self._free_axes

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
