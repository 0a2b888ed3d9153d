"""The gain between every two entries that sparse plans join."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.threads import over_rows
from bigott.kernels.tuples import TupleTable
from bigott.losses.fitted import Loss
from bigott.objectives.fibers import carried
from bigott.objectives.footprint import JOINED_BLOCKS
from bigott.objectives.operands import blocks
from bigott.plans.ragged import row_entries
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk


def joined_gain(plans: Sequence[csr_array], loss: Loss, source: Chunk, target: Chunk) -> float:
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


@dataclass
class StreamedJoin:
    """A source block spans few items of the first axis, so it meets only the target's entries at their images."""

    plans: Sequence[csr_array]
    loss: Loss
    source: Tensor
    target: Tensor
    block: int

    def __call__(self, chunks: Iterable[Chunk]) -> float:
        size, total = JOINED_BLOCKS * self.block, 0.0
        for source in blocks(self.source.with_implied(chunks), size):
            images = np.unique(self.plans[0].indices[row_entries(self.plans[0], np.unique(source.indices[0]))[1]])
            met = self.target.with_implied(_at(chunk, images) for chunk in self.target.chunks())
            total += sum(joined_gain(self.plans, self.loss, source, target) for target in blocks(met, size))
        return total


def _at(chunk: Chunk, leading: np.ndarray) -> Chunk:
    """The entries of a sorted chunk whose first index is among `leading`."""
    starts, stops = (np.searchsorted(chunk.indices[0], leading, side) for side in ("left", "right"))
    counts = stops - starts
    return chunk[np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)]
