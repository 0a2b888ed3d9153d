"""What routes go by to say what they would cost: shapes and counts alone.

Times are nominal seconds on one core. They only rank the routes and size the search; no clock is ever read, so the same
problem always gets the same choices.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bigott.objectives.footprint import EXPANDED_BLOCKS, Footprint
from bigott.objectives.strategy import Form, Strategy
from bigott.problem.posed import FEATURES, Comparison
from bigott.tensors.base import Tensor

# Seconds for one: multiply-add in a matrix product, multiply-add in a sparse product, look-up of a tuple,
# scattered addition, absolute difference, loss evaluated by NumPy, entry read from a store, and cell of a mirror step.
MATMUL, PANEL, LOOKUP, SCATTER, ABSOLUTE, NUMPY, READ, MIRROR = 3e-11, 1.5e-10, 5e-8, 5e-9, 6e-11, 1e-8, 5e-9, 5e-9
FINISH_SECONDS = 20.0
"""A step of the finish is worth this long, however quick the steps before it were."""


@dataclass(frozen=True)
class Workload:
    """One step of a term, which takes the gain of every free plan."""

    footprint: Footprint
    form: Form
    block: int
    spare: int
    """Bytes that a route may use."""
    entries: Mapping[str, float]
    """The number of entries of each sparse plan. A plan that is left out is dense."""
    dense_plans: bool = True

    @property
    def term(self) -> Comparison:
        return self.footprint.term

    @property
    def products(self) -> int:
        return self.footprint.products

    @property
    def expanded(self) -> Workload | None:
        """The same with a short list of products for the loss, or None if there can be none."""
        if not self.term.expandable:
            return self if self.products else None
        return replace(self, footprint=replace(self.footprint, expanded=True), block=self.block // EXPANDED_BLOCKS)

    @property
    def expansion_bytes(self) -> int:
        """What that list adds to the tensors in memory."""
        if self.streamed or not self.term.expandable:
            return 0
        return self.footprint.expanded_arrays() if self.form is Form.ARRAYS else self.footprint.expanded_entries()

    @property
    def streamed(self) -> bool:
        return self.form is Form.STREAMED

    @property
    def axes(self) -> list[tuple[int, list[int]]]:
        """Each axis of a free plan, with the other axes."""
        names = self.term.axes
        return [(d, [e for e in range(len(names)) if e != d]) for d in range(len(names)) if names[d] in self.term.free]

    @property
    def arrays_fit(self) -> bool:
        return self.form is Form.ARRAYS or (self.form is Form.ENTRIES and self.footprint.arrays() <= self.spare)

    @property
    def entries_fit(self) -> bool:
        return self.form is not Form.ARRAYS or self.footprint.entries() <= self.spare

    def cells(self, axis: int) -> float:
        return float(self.term.source.shape[axis] * self.term.target.shape[axis])

    def sparse_on(self, axis: int) -> bool:
        return self.term.axes[axis] in self.entries

    def support(self, axis: int) -> float:
        return self.entries.get(self.term.axes[axis], self.cells(axis))

    def ways(self, axes: Sequence[int]) -> float:
        """How many target tuples one source tuple is carried to."""
        return math.prod(self.support(axis) / self.term.source.shape[axis] for axis in axes)

    def blocks(self, tensor: Tensor) -> int:
        return math.ceil(tensor.nnz / self.block) if self.streamed else 1

    def carrying(self, axes: Sequence[int]) -> float:
        """The time to take an array through the plans of some axes."""
        size = max(self.term.source.size, self.term.target.size)
        lengths = [max(side.shape[axis] for side in self.term.sides) for axis in range(len(self.term.axes))]
        return sum(
            size / lengths[axis] * self.support(axis) * (8 * PANEL if self.sparse_on(axis) else MATMUL)
            for axis in axes
            if self.term.axes[axis] != FEATURES
        )

    @property
    def pair_of_cells(self) -> float:
        """The time for one pair of values within two dense fibers."""
        return self.products * MATMUL or (ABSOLUTE if self.term.loss.name == "absolute" else NUMPY)

    @property
    def pair_of_entries(self) -> float:
        """The same within two sparse fibers."""
        return self.products * SCATTER or 10 * NUMPY

    @property
    def reading(self) -> float:
        """The time to read both sides once."""
        return READ * sum(sum(side.chunk_sizes) for side in self.term.sides) if self.streamed else 0.0


def scoring_time(term: Comparison, strategy: Strategy) -> float:
    """About the least that a term's value takes, even as an estimate: a pass or two over both sides."""
    if strategy.form is Form.ARRAYS:
        return NUMPY * sum(side.size for side in term.sides)
    return LOOKUP * sum(sum(side.chunk_sizes) for side in term.sides)
