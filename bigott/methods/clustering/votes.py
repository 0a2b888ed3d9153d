"""How good a partition is by the triplets that were asked, whatever their number and wherever they are kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bigott.kernels.agreement import survey, swaps, tally
from bigott.objectives.operand import Operand
from bigott.tensors.chunk import Chunk

F = np.float32


class Partition(NamedTuple):
    value: float
    labels: np.ndarray
    items: np.ndarray
    """Those that gain by moving, the best first."""
    places: np.ndarray
    """Where they would go."""

    def moved(self, count: int) -> np.ndarray:
        labels = self.labels.copy()
        labels[self.items[:count]] = self.places[:count]
        return labels


@dataclass(frozen=True)
class Votes:
    operand: Operand
    unit: float
    """What brings the largest entry to 1."""

    def tables(self, labels: np.ndarray, count: int) -> np.ndarray:
        """For each item, as anchor and as option, the sum and size of its votes by the other two's clusters."""
        job = partial(_tally, self.unit, labels.astype(np.int32, copy=False), count)
        first, *others = self.operand.passes.run([(self.operand.tensor, job)])[0]
        return sum(others, first)

    def cells(self, labels: np.ndarray, count: int) -> np.ndarray:
        """The sum and the size of the votes with an anchor in cluster a and options in clusters b and c."""
        return _cells(self.tables(labels, count), labels)

    def fits(self, labels: np.ndarray, count: int) -> np.ndarray:
        """For each item and cluster, the log-likelihood of the item's answers if it lay there."""
        tables = self.tables(labels, count)
        cells = _cells(tables, labels)
        means = cells[..., 0] / (cells[..., 1] + 4)
        agree, differ = np.log1p(means), np.log1p(-means)
        worth = np.stack([agree - differ, agree + differ], axis=-1) / 2
        by_role = np.stack([worth, worth.swapaxes(0, 1)], axis=1)
        return tables.reshape(len(labels), -1) @ by_role.reshape(count, -1).T.astype(F)

    def surveyed(self, labels: np.ndarray, count: int, bar: float, fixed: bool) -> Partition:
        """Its value is the agreement beyond `bar` of the cells [a, a, b].

        With sizes `fixed`, items swap, and each cell counts by its standard score, so that small clusters have a say.
        """
        labels = labels.astype(np.int32, copy=False)
        value, gains = survey(self.tables(labels, count), labels, bar, fixed)
        return Partition(value, labels, *_moves(gains, labels, fixed))


def _tally(unit: float, labels: np.ndarray, count: int, chunks: Iterable[Chunk]) -> np.ndarray:
    tables = np.zeros((len(labels), 2, count, count, 2), F)
    for chunk in chunks:
        tally(chunk.indices, chunk.values, unit, labels, tables)
    return tables


def _cells(tables: np.ndarray, labels: np.ndarray) -> np.ndarray:
    cells = np.stack([tables[labels == cluster, 0].sum(0, dtype=float) for cluster in range(tables.shape[2])])
    return cells + cells.swapaxes(1, 2) * [-1, 1]


def _moves(gains: np.ndarray, labels: np.ndarray, fixed: bool) -> tuple[np.ndarray, np.ndarray]:
    if fixed:
        pairs = swaps(gains, labels)
        return pairs, labels[pairs[:, ::-1]]
    best = gains.max(1)
    items = np.argsort(-best)[: np.count_nonzero(best > 0)]
    return items, gains[items].argmax(1)
